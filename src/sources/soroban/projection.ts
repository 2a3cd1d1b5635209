export interface Projection {
  apply(event: never, tx: never): unknown;
}
