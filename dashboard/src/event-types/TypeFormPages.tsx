import { useQuery } from '@tanstack/react-query';
import { type ReactNode, use } from 'react';
import { useTranslation } from 'react-i18next';
import { Navigate, useNavigate, useSearchParams } from 'react-router';
import { compactJson, indentJson } from '../../../src/common/json/tokens.js';
import { EVENT_TYPE } from '../../../src/common/names.js';
import { NothingToSend } from '../api/errors.js';
import { CATALOGUE, typePath } from '../api/paths.js';
import { snapshotOf } from '../api/queries.js';
import { useRouteName } from '../app/route-id.js';
import { useSession } from '../app/session.js';
import { Rows } from '../endpoints/RowFields.js';
import { Checkbox, FieldSet, TextArea, TextField } from '../ui/forms/Fields.js';
import { Form } from '../ui/forms/Form.js';
import { changesBetween, type Earlier, editsOf, type FormValues, rowsOf } from '../ui/forms/form-values.js';
import { fieldProblem, isAbout, ProblemsContext } from '../ui/forms/problems.js';
import { Loaded } from '../ui/Loaded.js';
import { PageHeader } from '../ui/PageHeader.js';
import { changeType, type Described, readType, saveType, type TypeFields } from './catalogue.js';

interface WithinProps {
  name: string;
  /** The field holds the request's whole body, so every problem is its own. */
  isWholeRequest?: boolean;
  children: ReactNode;
}

/** For a field that holds a document: a problem beside it also says where in the document it lies. */
export function ProblemsWithin({ name, isWholeRequest, children }: WithinProps): ReactNode {
  const { t } = useTranslation();
  const problems = use(ProblemsContext).filter(({ field }) => isWholeRequest || isAbout(name, field));
  const placed = problems.map(({ field, message }) => {
    const place = isAbout(name, field) ? field.slice(name.length + 1) : field.replace(/^(body|document)$/, '');
    return { field: name, message: place ? t('types.at', { place, message }) : message };
  });
  return (
    <ProblemsContext value={placed}>
      {isWholeRequest && problems.map(({ field }) => <span key={field} hidden data-field={field} />)}
      {children}
    </ProblemsContext>
  );
}

/** Checked here, since it goes into the request as the text that it is. */
function readJson(form: FormValues, name: string): string | null {
  const text = form.text(name);
  if (!text) return null;
  try {
    JSON.parse(text);
    return compactJson(text);
  } catch (error) {
    const line = /line (\d+)/.exec((error as Error).message)?.[1];
    throw fieldProblem(name, line ? 'types.notJsonAt' : 'types.notJson', { line });
  }
}

function readFields(form: FormValues): Omit<TypeFields, 'archived'> {
  const nameAt = (index: number): string => `examples.${index}`;
  const examples = rowsOf(form, nameAt, (index) => readJson(form, nameAt(index)));
  // The API names an example by its place, which only empty rows at the end leave as it is.
  const gap = examples.indexOf(null);
  if (gap >= 0 && examples.slice(gap).some(Boolean)) throw fieldProblem(nameAt(gap), 'problems.required');
  return {
    description: form.text('description') ?? '',
    schema: readJson(form, 'schema'),
    examples: examples.filter((text) => text !== null),
    validate: form.has('validate'),
    deprecated: form.has('deprecated'),
  };
}

function JsonField({
  name,
  json,
  ...field
}: {
  name: string;
  label: string;
  hint?: string;
  json?: string | null;
}): ReactNode {
  return (
    <ProblemsWithin name={name}>
      <TextArea name={name} className="json" rows={10} defaultValue={json ? indentJson(json) : ''} {...field} />
    </ProblemsWithin>
  );
}

function TypeFieldsOf({ described }: { described?: Described }): ReactNode {
  const { t } = useTranslation();
  const named = useSearchParams()[0].get('type') ?? '';
  return (
    <div className="card padded stack">
      {!described && (
        <TextField name="type" label={t('fields.eventType')} hint={t('types.typeHint')} defaultValue={named} />
      )}
      <TextArea
        name="description"
        label={t('fields.description')}
        hint={t('types.descriptionHint')}
        rows={3}
        spellCheck
        defaultValue={described?.description}
      />
      <Checkbox
        name="deprecated"
        label={t('types.deprecated')}
        hint={t('types.deprecatedHint')}
        defaultChecked={described?.deprecated}
      />
      <JsonField name="schema" label={t('schema.source')} hint={t('types.schemaHint')} json={described?.schema} />
      <Checkbox
        name="validate"
        label={t('types.validate')}
        hint={t('types.validateHint')}
        defaultChecked={described?.validate}
      />
      <FieldSet name="example-rows" label={t('types.examples')} hint={t('types.examplesHint')}>
        <Rows initial={described?.examples ?? ['']} addLabel={t('types.addExample')}>
          {(json, index) => (
            <JsonField name={`examples.${index}`} label={t('types.exampleNumber', { number: index + 1 })} json={json} />
          )}
        </Rows>
      </FieldSet>
    </div>
  );
}

function TypeForm({ described }: { described?: Described }): ReactNode {
  const { t } = useTranslation();
  const { api } = useSession();
  const navigate = useNavigate();
  const parent = described
    ? { to: typePath(described.type), label: described.type }
    : { to: CATALOGUE, label: t('nav.eventTypes') };
  const create = async (form: FormValues): Promise<string> => {
    const type = form.text('type') ?? '';
    // It goes into the path, where the API could not name it as wrong.
    if (!EVENT_TYPE.test(type)) throw fieldProblem('type', type ? 'refusals.invalid_event_type' : 'problems.required');
    const [fields, known] = [readFields(form), await readType(api, type)];
    // Saving would replace it. With the same fields, this may be a second try.
    if (known && Object.keys(changesBetween(known, fields)).length > 0) throw fieldProblem('type', 'types.exists');
    if (!known) await saveType(api, type, { ...fields, archived: false });
    return type;
  };
  const save = async (form: FormValues, earlier: Earlier): Promise<string> => {
    if (!described) return create(form);
    const changes = editsOf(readFields, form, earlier);
    if (Object.keys(changes).length === 0) throw new NothingToSend();
    await changeType(api, described, changes);
    return described.type;
  };
  return (
    <div className="narrow">
      <PageHeader title={described ? t('types.edit') : t('types.add')} parent={parent} />
      <Form
        submitLabel={described ? t('common.save') : t('types.create')}
        done={described && t('common.saved')}
        run={save}
        onDone={(type) => navigate(typePath(type), { replace: true })}
        onCancel={() => navigate(parent.to)}
      >
        <TypeFieldsOf described={described} />
      </Form>
    </div>
  );
}

export function NewTypePage(): ReactNode {
  return <TypeForm />;
}

export function EditTypePage(): ReactNode {
  const { api } = useSession();
  const type = useRouteName();
  const reading = useQuery({ ...snapshotOf(typePath(type)), queryFn: () => readType(api, type) });
  return (
    <Loaded reading={reading}>
      {(described) => (described ? <TypeForm described={described} /> : <Navigate replace to={typePath(type)} />)}
    </Loaded>
  );
}
