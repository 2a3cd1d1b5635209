import type { ReactNode } from 'react';

interface Props<Value> {
  label: string;
  choices: (readonly [NoInfer<Value>, string])[];
  value: Value;
  onChange(value: NoInfer<Value>): void;
}

/** A few choices side by side. */
export function Segments<Value extends string>({ label, choices, value, onChange }: Props<Value>): ReactNode {
  return (
    <fieldset className="segments" aria-label={label}>
      {choices.map(([choice, text]) => (
        <button key={choice} type="button" aria-pressed={choice === value} onClick={() => onChange(choice)}>
          {text}
        </button>
      ))}
    </fieldset>
  );
}
