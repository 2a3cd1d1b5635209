FROM node:24-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
# From Node 22 on, the SQLite driver brings its binaries, so nothing is compiled.
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN node scripts/build.mjs && npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM node:24-bookworm-slim
COPY --from=build /app/package.json /app/LICENSE /app/
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist
RUN ln -s /app/dist/cli/main.js /usr/local/bin/surehook && install -d -o node -g node -m 700 /data
ENV SUREHOOK_HOST=0.0.0.0 SUREHOOK_PORT=4780 SUREHOOK_DATA_DIR=/data
USER node
WORKDIR /data
VOLUME /data
EXPOSE 4780
HEALTHCHECK --interval=10s --start-period=10s \
  CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.SUREHOOK_PORT}/health/ready`).then((r) => process.exit(r.ok ? 0 : 1))"]
ENTRYPOINT ["surehook"]
CMD ["serve"]
