// Who held the card when an allocation failed.
import type { JSX } from "preact";
import type { Finding } from "../data";
import { place, size } from "../text";
import { SERIES } from "../theme";
import { Shares } from "./shares";

export function Card({ finding }: { finding: Finding }): JSX.Element | null {
  if (finding.accounts.length === 0) return null;
  const whole = finding.accounts.reduce((sum, account) => sum + account.bytes, 0);
  const wanted = Number(finding.evidence.requested_bytes ?? 0);
  const isFree = (kind: string): number => Number(kind === "free");
  const parts = [...finding.accounts]
    .sort((a, b) => isFree(a.kind) - isFree(b.kind))
    .map((account, index) => ({
      label: [account.label, account.site && place(account.site)].filter(Boolean).join(", "),
      value: account.bytes,
      text: `${account.estimated ? "~" : ""}${size(account.bytes)}`,
      colour: isFree(account.kind) ? "line" : `series-${index % SERIES}`,
    }));
  return (
    <figure class="card-picture">
      <figcaption>Who held the card's {size(whole)} at that moment</figcaption>
      {wanted > 0 && (
        <div class="request">
          <span>{size(wanted)} asked for</span>
          <i style={`width: ${Math.min((100 * wanted) / whole, 100)}%`} />
        </div>
      )}
      <Shares parts={parts} tall />
    </figure>
  );
}
