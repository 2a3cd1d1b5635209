import { type ReactNode, useMemo, useState } from 'react';
import { useTranslation } from 'react-i18next';
import { Tags } from '../ui/Badge.js';
import { Icon } from '../ui/Icon.js';
import { LongList } from '../ui/LongList.js';
import { unwrapped } from './catalogue.js';
import { type Member, type Shape, shapeOf } from './schema-shape.js';

const ROWS_AT_A_TIME = 150;
const VALUES_SHOWN = 8;

function Notes({ shape: { description, values, limits } }: { shape: Shape }): ReactNode {
  return (
    <>
      {description && <p className="muted lines">{unwrapped(description)}</p>}
      {values.length + limits.length > 0 && <Tags values={[...values, ...limits]} most={VALUES_SHOWN} />}
    </>
  );
}

function Heading({ member: { kind, name, isRequired }, shape }: { member: Member; shape: Shape }): ReactNode {
  const { t } = useTranslation();
  const type = [shape.type, shape.format].filter(Boolean).join(' · ');
  return (
    <span className="schema-heading">
      {kind === 'field' ? (
        <code>
          <b>{name}</b>
        </code>
      ) : (
        <b>{(kind === 'option' && shape.title) || t(`schema.${kind}`, { name })}</b>
      )}
      <code className="muted">{type || t('schema.anything')}</code>
      {isRequired && <small>{t('schema.required')}</small>}
      {shape.isDeprecated && <small className="failure">{t('types.deprecated')}</small>}
    </span>
  );
}

/** What lies within is read only once it is opened. */
function Row({ member, root }: { member: Member; root: unknown }): ReactNode {
  const shape = useMemo(() => shapeOf(member.schemas, root), [member, root]);
  const [isOpen, setIsOpen] = useState(false);
  const heading = <Heading member={member} shape={shape} />;
  const opens = shape.members.length > 0;
  return (
    <li>
      {opens ? (
        <button type="button" className="opener" aria-expanded={isOpen} onClick={() => setIsOpen(!isOpen)}>
          <Icon name="next" />
          {heading}
        </button>
      ) : (
        heading
      )}
      <Notes shape={shape} />
      {isOpen && <Rows members={shape.members} root={root} />}
    </li>
  );
}

function Rows({ members, root }: { members: Member[]; root: unknown }): ReactNode {
  const { t } = useTranslation();
  const firstOption = members.find(({ kind }) => kind === 'option');
  const row = (member: Member): ReactNode => [
    member === firstOption && (
      <li key="options" className="muted">
        {t('schema.options')}
      </li>
    ),
    <Row key={member.kind + member.name} member={member} root={root} />,
  ];
  return (
    <ul>
      <LongList items={members} rowsAtATime={ROWS_AT_A_TIME} row={row} rowTag="li" />
    </ul>
  );
}

export function SchemaFields({ schema }: { schema: string }): ReactNode {
  const { t } = useTranslation();
  const { root, shape } = useMemo(() => {
    const root: unknown = JSON.parse(schema);
    return { root, shape: shapeOf([root], root) };
  }, [schema]);
  return (
    <div className="card schema">
      {(shape.type !== 'object' || shape.members.length === 0) && (
        <div>
          <p>
            {t('schema.whole')} <code>{shape.type || t('schema.anything')}</code>
          </p>
          <Notes shape={shape} />
        </div>
      )}
      <Rows members={shape.members} root={root} />
    </div>
  );
}
