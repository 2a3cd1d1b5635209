import { type ReactNode, useState } from 'react';
import { useTranslation } from 'react-i18next';
import { MAX_SUBSCRIPTIONS } from '../../../src/common/limits.js';
import { DEFAULT_TENANT } from '../../../src/common/names.js';
import type { ListedEventType } from '../api/types.js';
import { useSession } from '../app/session.js';
import { Button } from '../ui/Button.js';
import { Checkbox, TextField } from '../ui/forms/Fields.js';
import { Icon } from '../ui/Icon.js';
import { Loaded } from '../ui/Loaded.js';
import { LongList } from '../ui/LongList.js';
import { covers, MOST_OFFERED, summaryOf, useOffered } from './catalogue.js';

/** More than this are searched, and folded into their groups. */
const FEW = 12;
/** Every key and click draws them all again. */
const ROWS_AT_A_TIME = 100;

interface Choosing {
  chosen: string[];
  toggle(...patterns: string[]): void;
}

/** By the prefix that takes them all in, such as `order.*`. A type of one part is its own group. */
function groupsOf(types: ListedEventType[]): [string, ListedEventType[]][] {
  const groups = new Map<string, ListedEventType[]>();
  for (const listed of types) {
    const prefix = listed.type.replace(/([./:]).*/, '$1*');
    if (!groups.get(prefix)?.push(listed)) groups.set(prefix, [listed]);
  }
  return [...groups];
}

function Choice({ listed, chosen, toggle }: Choosing & { listed: ListedEventType }): ReactNode {
  const { t } = useTranslation();
  const { type, description, deprecated } = listed;
  const isCovered = chosen.some((pattern) => covers(pattern, type));
  return (
    <Checkbox
      name=""
      label={type}
      hint={[deprecated && t('types.deprecated'), summaryOf(description)].filter(Boolean).join(' · ')}
      checked={isCovered}
      disabled={isCovered && !chosen.includes(type)}
      onChange={() => toggle(type)}
    />
  );
}

function Group({ prefix, types, ...choosing }: Choosing & { prefix: string; types: ListedEventType[] }): ReactNode {
  const { t } = useTranslation();
  const [isOpen, setIsOpen] = useState(false);
  const members = types.filter(({ type }) => type !== prefix);
  return (
    <div className="choice-group">
      <Choice listed={{ type: prefix }} {...choosing} />
      <button
        type="button"
        className="opener"
        aria-expanded={isOpen}
        aria-label={`${t('picker.count', { count: members.length })}: ${prefix}`}
        onClick={() => setIsOpen(!isOpen)}
      >
        {t('picker.count', { count: members.length })}
        <Icon name="next" />
      </button>
      {isOpen && (
        <div className="stack">
          <LongList
            items={members}
            rowsAtATime={ROWS_AT_A_TIME}
            row={(listed) => <Choice key={listed.type} listed={listed} {...choosing} />}
          />
        </div>
      )}
    </div>
  );
}

function Choices({ types, ...choosing }: Choosing & { types: ListedEventType[] }): ReactNode {
  const { t } = useTranslation();
  const [search, setSearch] = useState('');
  const words = search.toLowerCase().split(/\s+/);
  const found = types.filter(({ type, description = '' }) =>
    words.every((word) => `${type} ${description}`.toLowerCase().includes(word)),
  );
  const choice = (listed: ListedEventType): ReactNode => <Choice key={listed.type} listed={listed} {...choosing} />;
  const group = ([prefix, members]: [string, ListedEventType[]]): ReactNode =>
    members.length > 1 ? <Group key={prefix} prefix={prefix} types={members} {...choosing} /> : members.map(choice);
  const isSearching = search.trim() !== '';
  const isUnchosen = (type: string): boolean => !choosing.chosen.some((one) => covers(one, type));
  const unchosen = isSearching ? found.map(({ type }) => type).filter(isUnchosen) : [];
  if (types.length === 0) return null;
  return (
    <>
      {types.length > FEW && (
        <input
          type="search"
          aria-label={t('picker.search')}
          placeholder={t('picker.search')}
          value={search}
          onChange={(event) => setSearch(event.target.value)}
          // It would send the form.
          onKeyDown={(event) => event.key === 'Enter' && event.preventDefault()}
        />
      )}
      {/* Each search starts at the top of its list. */}
      <div key={search} className="choices">
        {types.length <= FEW || isSearching ? (
          <LongList items={found} rowsAtATime={ROWS_AT_A_TIME} row={choice} />
        ) : (
          <LongList items={groupsOf(found)} rowsAtATime={ROWS_AT_A_TIME} row={group} />
        )}
        {found.length === 0 && <p className="muted">{t('common.noMatch')}</p>}
      </div>
      {unchosen.length > 1 && choosing.chosen.length + unchosen.length <= MAX_SUBSCRIPTIONS && (
        <div>
          <Button onClick={() => choosing.toggle(...unchosen)}>
            {t('picker.chooseFound', { count: unchosen.length })}
          </Button>
        </div>
      )}
      {types.length >= MOST_OFFERED && <p className="hint">{t('picker.more')}</p>}
    </>
  );
}

/** A tenant that has no types yet is offered those of the others, which only an operator can see. */
function Offered({ tenant, ...choosing }: Choosing & { tenant?: string }): ReactNode {
  const { isOperator } = useSession();
  const own = useOffered(isOperator ? tenant || DEFAULT_TENANT : undefined);
  const others = useOffered(undefined, isOperator && own.data?.length === 0).data?.filter(({ built_in }) => !built_in);
  return (
    <Loaded reading={own}>
      {(types) => <Choices types={types.length > 0 ? types : (others ?? [])} {...choosing} />}
    </Loaded>
  );
}

/** Offers the catalogue and what has been published, and takes any other type as text. */
export function EventTypePicker({ tenant, initial }: { tenant?: string; initial: string[] }): ReactNode {
  const { t } = useTranslation();
  const [isAll, setIsAll] = useState(initial.includes('*'));
  const [chosen, setChosen] = useState(initial.filter((type) => type !== '*'));
  const toggle = (...patterns: string[]): void =>
    setChosen([
      ...chosen.filter((other) => !patterns.some((pattern) => covers(pattern, other))),
      ...patterns.filter((pattern) => !chosen.includes(pattern)),
    ]);
  return (
    <fieldset className="stack">
      <legend>{t('fields.eventTypes')}</legend>
      <Checkbox
        name="all_events"
        label={t('endpoint.allEvents')}
        hint={t('endpoint.allEventsHint')}
        checked={isAll}
        onChange={() => setIsAll(!isAll)}
      />
      {!isAll && (
        <>
          <Offered tenant={tenant} chosen={chosen} toggle={toggle} />
          {chosen.length > 0 && (
            <div className="tags chosen">
              {t('picker.chosen')}
              {chosen.map((type) => (
                <button
                  key={type}
                  type="button"
                  className="tag"
                  aria-label={t('picker.remove', { type })}
                  onClick={() => toggle(type)}
                >
                  {type}
                  <Icon name="close" />
                </button>
              ))}
            </div>
          )}
          {/* The form reads these, since a search or a folded group takes a box off the page. */}
          {chosen.map((type) => (
            <input key={type} type="checkbox" name="event_types" value={type} checked readOnly hidden />
          ))}
          <TextField name="event_types" label={t('endpoint.otherTypes')} hint={t('endpoint.otherTypesHint')} />
        </>
      )}
    </fieldset>
  );
}
