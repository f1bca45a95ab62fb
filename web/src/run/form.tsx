import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { post, useData } from "../api";
import type { Run, Session } from "../data";
import { Problem } from "../parts/states";
import { link } from "../route";

const DRAFT = "gpuwhy-form";

function Choice(props: {
  label: string;
  name: string;
  value?: string;
  options: string[][];
}): JSX.Element {
  return (
    <label>
      {props.label}
      <select name={props.name}>
        {props.options.map(([value, text]) => (
          <option value={value} selected={value === props.value}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
}

export function RunForm({ session }: { session: Session }): JSX.Element {
  const [draft, setDraft] = useState<Record<string, string>>(() =>
    JSON.parse(sessionStorage.getItem(DRAFT) ?? "{}"),
  );
  const [error, setError] = useState<Error | null>(null);
  const runs = useData<Run[]>("runs");
  const keep = (form: HTMLFormElement): void => {
    const fields = Object.fromEntries(new FormData(form)) as Record<string, string>;
    sessionStorage.setItem(DRAFT, JSON.stringify(fields));
    setDraft(fields);
  };
  const start = (submit: SubmitEvent): void => {
    submit.preventDefault();
    const lines = (text = ""): string[] => text.split(/\r?\n/).filter(Boolean);
    post<{ name: string }>("runs", {
      ...draft,
      arguments: lines(draft.arguments),
      environment: lines(draft.environment),
      counters: "counters" in draft,
      paused: submit.submitter?.id === "paused",
    }).then(({ name }) => (location.hash = link("run", { name })), setError);
  };
  return (
    <div class="page narrow">
      <h1>Profile a program</h1>
      <p class="lead">It runs on {session.host}, as you, with no shell.</p>
      <form class="panel form" onSubmit={start} onInput={(input) => keep(input.currentTarget)}>
        <label>
          Program
          <input name="program" required placeholder="./app" defaultValue={draft.program} />
        </label>
        <label>
          Arguments <small>One on each line, with no quotes</small>
          <textarea name="arguments" rows={3} defaultValue={draft.arguments} />
        </label>
        <label>
          Folder
          <input name="folder" placeholder={session.directory} defaultValue={draft.folder} />
        </label>
        <label>
          Environment <small>NAME=value, one on each line</small>
          <textarea name="environment" rows={2} defaultValue={draft.environment} />
        </label>
        <fieldset>
          <legend>Analysis</legend>
          <Choice
            label="Device timing"
            name="timing"
            value={draft.timing}
            options={[
              ["auto", "As much as is cheap"],
              ["all", "Every command"],
              ["off", "None"],
            ]}
          />
          <Choice
            label="Host allocations"
            name="heap"
            value={draft.heap}
            options={[
              ["sampled", "All large, some small"],
              ["all", "Every one"],
              ["off", "None"],
            ]}
          />
          <label class="check">
            <input type="checkbox" name="counters" defaultChecked={"counters" in draft} />
            Hardware counters (CUDA, Level Zero)
          </label>
        </fieldset>
        {error && <Problem error={error} />}
        <div class="actions">
          <button class="primary">Start</button>
          <button id="paused">Start paused</button>
        </div>
      </form>
      {!!runs.value?.length && (
        <section class="panel">
          <h2>Started from here</h2>
          <ul class="runs">
            {[...runs.value].reverse().map((run) => (
              <li>
                <a href={link("run", { name: run.name })}>{run.name}</a>
                <code class="command">{run.command.join(" ")}</code>
                <span class={`badge ${run.state}`}>{run.state}</span>
              </li>
            ))}
          </ul>
        </section>
      )}
    </div>
  );
}
