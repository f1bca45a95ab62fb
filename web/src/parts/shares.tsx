// A whole as one bar, with a key.
import type { JSX } from "preact";
import { percent } from "../text";

export interface Share {
  label: string;
  value: number;
  text: string;
  colour: string;
}

export const swatch = (colour: string): string => `background: var(--${colour})`;

export function Shares({ parts, tall }: { parts: Share[]; tall?: boolean }): JSX.Element {
  const whole = parts.reduce((sum, part) => sum + part.value, 0) || 1;
  return (
    <>
      <div class={tall ? "shares tall" : "shares"} aria-hidden="true">
        {parts
          .filter((part) => part.value > 0)
          .map((part) => (
            <span
              title={part.label}
              style={`flex: ${(1000 * part.value) / whole}; ${swatch(part.colour)}`}
            />
          ))}
      </div>
      <ul class="key">
        {parts.map((part) => (
          <li>
            <i style={swatch(part.colour)} />
            <span>{part.label}</span>
            <b>{part.text}</b>
            <small>{percent(part.value / whole)}</small>
          </li>
        ))}
      </ul>
    </>
  );
}
