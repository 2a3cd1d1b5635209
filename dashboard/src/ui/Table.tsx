import type { ReactNode } from 'react';
import { useTranslation } from 'react-i18next';
import { useLocation, useSearchParams } from 'react-router';
import type { List } from '../api/lists.js';
import { Button, ButtonLink } from './Button.js';
import { Empty, Loaded, Loading } from './Loaded.js';

export interface Column<Row> {
  title: string;
  /**
   * `main` leads its row, `wide` shares the spare width with it, and both wrap long text. `prose` takes all that `main` leaves.
   * `capped` is for text that is mostly short, and must not crowd those two out when it is not.
   * An `outcome` is a badge over a sentence, with room for a word such as ECONNREFUSED.
   * A `number` and a `labelled` cell keep their title on a phone, where the table has no head.
   */
  kind?: 'main' | 'wide' | 'prose' | 'capped' | 'outcome' | 'number' | 'labelled' | 'end' | 'actions' | 'select';
  /** In place of the title. */
  head?: ReactNode;
  cell(row: Row): ReactNode;
}

interface TableProps<Row> {
  /** `false` stands for a column that is left out. */
  columns: (Column<NoInfer<Row>> | false)[];
  keyOf(row: NoInfer<Row>): string;
}

export const byId = ({ id }: { id: string }): string => id;

export function Table<Row>({ columns, rows, keyOf }: TableProps<Row> & { rows: Row[] }): ReactNode {
  const shown = columns.filter((column) => column !== false);
  return (
    <div className="card table">
      <table>
        <thead>
          <tr>
            {shown.map(({ title, kind, head }) => (
              <th key={title} scope="col" data-kind={kind}>
                {head ?? <span>{title}</span>}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf(row)}>
              {shown.map(({ title, kind, cell }) => (
                <td key={title} data-kind={kind} data-title={title}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** The cursor is in the URL. Those of the pages before it ride in the history entry. */
function Pager({ name, next }: { name: string; next: string | null }): ReactNode {
  const { t } = useTranslation();
  const [params, setParams] = useSearchParams();
  const earlier: string[] = useLocation().state?.[name] ?? [];
  const current = params.get(name);
  if (!current && !next) return null;
  const go = (cursor: string | null | undefined, trail: string[]): void => {
    const changed = new URLSearchParams(params);
    if (cursor) changed.set(name, cursor);
    else changed.delete(name);
    setParams(changed, { state: { [name]: trail } });
  };
  return (
    <div className="pager">
      <Button disabled={!current} onClick={() => go(earlier.at(-1), earlier.slice(0, -1))}>
        {t('common.previous')}
      </Button>
      <Button disabled={!next} onClick={() => go(next, [...earlier, current ?? ''])}>
        {t('common.next')}
      </Button>
    </div>
  );
}

/** A later page says nothing about those before it. */
function EmptiedPage({ name }: { name: string }): ReactNode {
  const { t } = useTranslation();
  const first = new URLSearchParams(useSearchParams()[0]);
  first.delete(name);
  return (
    <Empty icon="back" title={t('common.emptiedPage')}>
      <ButtonLink to={{ search: first.toString() }}>{t('common.firstPage')}</ButtonLink>
    </Empty>
  );
}

interface ListProps<Row> extends TableProps<Row> {
  list: List<Row>;
  empty: ReactNode;
  /** The name of its cursor in the URL, where a page has more than one list. */
  cursorName?: string;
}

export function ListTable<Row>({ list, empty, cursorName = 'cursor', ...table }: ListProps<Row>): ReactNode {
  const isLaterPage = useCursor(cursorName) !== null;
  return (
    <Loaded reading={list}>
      {(rows) => (
        <>
          {rows.length > 0 ? (
            <Table rows={rows} {...table} />
          ) : (
            <div className="card">{isLaterPage ? <EmptiedPage name={cursorName} /> : empty}</div>
          )}
          {list.isSearching && <Loading />}
          <Pager name={cursorName} next={list.nextCursor} />
        </>
      )}
    </Loaded>
  );
}

export function useCursor(name = 'cursor'): string | null {
  return useSearchParams()[0].get(name);
}
