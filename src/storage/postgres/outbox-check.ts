import { MAX_EVENT_BYTES, MAX_EVENT_DEPTH, MAX_NAME_LENGTH } from '../../common/limits.js';
import { DEFAULT_TENANT, SYSTEM_TENANT } from '../../common/names.js';

// E'' strings mean the same whatever the writer's `standard_conforming_strings`.
const CONTROL_CHARACTER = String.raw`E'[\\u0001-\\u001f\\u007f-\\u009f]'`;
const ALL_BUT_BRACKETS = String.raw`E'(?:"(?:[^"\\\\]|\\\\.)*"|[^][{}"])+'`;

function refuse(column: string, message: string): string {
  return `raise check_violation using message = 'surehook.outbox: ${column} ${message}', column = '${column}';`;
}

function checkName(column: string): string {
  return `
  if length(new.${column}) not between 1 and ${MAX_NAME_LENGTH} or new.${column} collate "C" ~ ${CONTROL_CHARACTER} then
    ${refuse(column, `must be 1 to ${MAX_NAME_LENGTH} characters long, none of them a control character`)}
  end if;`;
}

/** The rules of `parseEvent`, as a trigger, so that a row which could never be published fails its own insert. */
export const CREATE_OUTBOX_CHECK = `
create function surehook.check_outbox_row() returns trigger language plpgsql as $$
declare
  body text := new.data::text;
begin
  new.tenant := coalesce(new.tenant, '${DEFAULT_TENANT}');
  ${['tenant', 'type', 'idempotency_key', 'ordering_key'].map(checkName).join('')}
  if new.tenant = '${SYSTEM_TENANT}' then
    ${refuse('tenant', `"${SYSTEM_TENANT}" is kept for operational events. Use another name.`)}
  end if;
  if new.type collate "C" !~ '^[A-Za-z0-9_-]+([.][A-Za-z0-9_-]+)*$' then
    ${refuse('type', 'must be dot-separated parts of letters, digits, "_" and "-", such as "order.created"')}
  end if;
  if octet_length(body) + octet_length(concat(new.tenant, new.type, new.idempotency_key, new.ordering_key))
      > ${MAX_EVENT_BYTES} then
    ${refuse('data', 'is too large: an event may be 1 MiB at most. Send a link to large content.')}
  end if;

  -- Most payloads have too few brackets to be too deep.
  if octet_length(body) - octet_length(replace(replace(body collate "C", '[', ''), '{', '')) > ${MAX_EVENT_DEPTH} then
    body := translate(regexp_replace(body collate "C", ${ALL_BUT_BRACKETS}, '', 'g'), '{}', '[]');
    -- Just before the nth closing bracket, the depth is all that have been opened less n - 1.
    perform from (
      select sum(length(opened)) over (order by n) - (n - 1) as depth
      from unnest(string_to_array(body, ']')) with ordinality as runs (opened, n)
    ) depths where depth > ${MAX_EVENT_DEPTH} limit 1;
    if found then
      ${refuse('data', `is nested more than ${MAX_EVENT_DEPTH} levels deep. Flatten it.`)}
    end if;
  end if;
  return new;
end
$$`;
