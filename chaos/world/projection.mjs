// Notes each chain event as it is applied. Nothing here is unique, so applying one twice shows.

export async function setup(tx) {
  const counter = tx.dialect === 'postgres' ? 'bigserial' : 'integer';
  await tx.query(`create table if not exists applied (place ${counter} primary key, event_id text not null)`);
}

export async function apply(event, tx) {
  await tx.query(`insert into applied (event_id) values (${tx.dialect === 'postgres' ? '$1' : '?'})`, [event.event_id]);
}
