// Keeps each address's net flow of a token, and who has claimed an airdrop. It runs on both databases.
//
//   SUREHOOK_PROJECTION=examples/soroban/projection.mjs surehook serve

export async function setup(tx) {
  // Amounts have 128 bits, which SQLite can hold only as text.
  const amount = tx.dialect === 'postgres' ? 'numeric' : 'text';
  await tx.query(`create table if not exists token_flows (
    contract_id text not null, address text not null, net ${amount} not null, primary key (contract_id, address))`);
  await tx.query(`create table if not exists airdrop_claims (
    contract_id text not null, address text not null, ledger bigint not null, tx_hash text not null,
    primary key (contract_id, address))`);
}

export async function apply(event, tx) {
  const [name, first, second] = event.topics;
  if (name === 'claim') return addClaim(tx, event, first);
  if (event.amount === undefined) return;
  const amount = BigInt(event.amount);
  if (name === 'mint') await addFlow(tx, event.contract_id, first, amount);
  if (['transfer', 'burn', 'clawback', 'fee'].includes(name)) await addFlow(tx, event.contract_id, first, -amount);
  if (name === 'transfer') await addFlow(tx, event.contract_id, second, amount);
}

async function addClaim(tx, event, address) {
  const values = tx.dialect === 'postgres' ? '$1, $2, $3, $4' : '?, ?, ?, ?';
  const claim = [event.contract_id, address, event.ledger, event.tx_hash];
  await tx.query(`insert into airdrop_claims values (${values}) on conflict do nothing`, claim);
}

async function addFlow(tx, contract, address, amount) {
  if (tx.dialect === 'postgres') {
    await tx.query(
      `insert into token_flows values ($1, $2, $3)
       on conflict (contract_id, address) do update set net = token_flows.net + excluded.net`,
      [contract, address, String(amount)],
    );
    return;
  }
  // SQLite has one writer, so nothing can come between this read and the write.
  const [row] = await tx.query('select net from token_flows where contract_id = ? and address = ?', [
    contract,
    address,
  ]);
  const net = BigInt(row?.net ?? 0) + amount;
  await tx.query('replace into token_flows values (?, ?, ?)', [contract, address, String(net)]);
}
