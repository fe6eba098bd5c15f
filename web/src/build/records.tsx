// The right pane's records: what the chosen part did to each.
import { useState } from "preact/hooks";
import type { Fields } from "../json.ts";
import { count, Empty, Notice } from "../parts/basics.tsx";
import { FieldTable, place } from "../parts/fields.tsx";
import type { Letter, Preview, StageView } from "../types.ts";
import type { Part } from "./definition.ts";

interface Props {
  preview: Preview;
  part?: Part;
  /** The record that the debugger is on, and how to choose one, if the part is a script. */
  chosen?: number;
  choose?(record: number): void;
}

export function Records({ preview, part, chosen, choose }: Props) {
  const view = part?.kind === "stage" ? preview.stages.find(({ id }) => id === part.id) : undefined;
  if (!preview.input.length && !preview.errors.length) {
    return (
      <Empty title="No records to show yet">
        <p>Add a source, paste some records, or upload a file. Every edit then shows here at once.</p>
      </Empty>
    );
  }
  if (view) return <StageRecords view={view} chosen={chosen} choose={choose} unreadable={preview.errors} />;
  if (part?.kind === "stage") {
    return (
      <Empty title="This stage does not run">
        <p>It is skipped, or was added since the last valid version.</p>
      </Empty>
    );
  }
  const [title, records] = part?.kind === "source"
    ? ["read", preview.input]
    : part?.kind === "sink"
    ? ["would be written", preview.sinks[part.id] ?? []]
    : ["after the last stage", preview.output];
  return (
    <>
      <div class="tally">{count(records.length, "record")} {title}</div>
      {preview.errors.map((error, index) => <Failure key={index} error={error} />)}
      {records.map((record, index) => (
        <article class="record" key={index}>
          <header>
            <strong>#{index + 1}</strong>
          </header>
          <FieldTable after={record} />
        </article>
      ))}
    </>
  );
}

function Failure({ error }: { error: Letter }) {
  const where = error.script
    ? `${error.script.path}:${error.script.line}`
    : error.stage === "source"
    ? place(error.origin)
    : "";
  return (
    <div class="failure">
      {error.message}
      {error.code !== null && ` (code ${error.code})`} <small>{where}</small>
      {error.raw && <pre>{error.raw.slice(0, 400)}</pre>}
    </div>
  );
}

function StageRecords(
  { view, chosen, choose, unreadable }: { view: StageView; unreadable: Letter[] } & Pick<Props, "chosen" | "choose">,
) {
  const [changesOnly, setChangesOnly] = useState(false);
  const made = Map.groupBy(view.records, (_, index) => view.parents[index]);
  const logs = (record: number | null) =>
    view.logs.filter((log) => log.record === record).map(({ level, message }, index) => (
      <div class="log" key={index}>
        <span class={level}>{level}</span> {message}
      </div>
    ));
  const card = (input: Fields, index: number) => {
    const errors = view.errors.filter((error) => error.index === index), outputs = made.get(index) ?? [];
    const state = errors.length
      ? "failed"
      : view.skipped.includes(index)
      ? "passed by"
      : !outputs.length
      ? "dropped"
      : outputs.length > 1
      ? `${outputs.length} records`
      : "";
    return (
      <article
        key={index}
        class={`record ${errors.length ? "failed" : ""} ${choose ? "clickable" : ""}`}
        aria-current={index === chosen}
        onClick={() => getSelection()?.type !== "Range" && choose?.(index)}
      >
        <header>
          <strong>#{index + 1}</strong>
          <span class="quiet clipped">{place(view.origins[index])}</span>
          {state && <span class={`badge ${errors.length ? "failed" : ""}`}>{state}</span>}
          {choose && (
            <button
              type="button"
              class="link push"
              aria-label={`Step through record ${index + 1}`}
              onClick={(event) => (event.stopPropagation(), choose(index))}
            >
              Step through
            </button>
          )}
        </header>
        {errors.map((error, key) => <Failure key={key} error={error} />)}
        {outputs.map((output, key) => <FieldTable key={key} before={input} after={output} changesOnly={changesOnly} />)}
        {!outputs.length && !changesOnly && <FieldTable after={input} />}
        {logs(index)}
      </article>
    );
  };
  return (
    <>
      <div class="tally">
        <span>
          {count(view.input.length)} in → {count(view.records.length)} out
          {view.dropped.length > 0 && ` · ${count(view.dropped.length)} dropped`}
          {view.errors.length > 0 && <span class="bad">{` · ${count(view.errors.length)} failed`}</span>}
        </span>
        <label class="push">
          <input type="checkbox" checked={changesOnly} onChange={() => setChangesOnly(!changesOnly)} /> Changes only
        </label>
      </div>
      {!view.ran && (
        <Notice tone="note">This stage changes something outside the pipeline, so a preview passes it by.</Notice>
      )}
      {!view.input.length && (
        <Empty title="No record reaches this stage">
          <p>Earlier stages dropped or failed the whole sample.</p>
        </Empty>
      )}
      {unreadable.map((error, index) => <Failure key={index} error={error} />)}
      {view.errors.filter((error) => error.index == null).map((error, index) => <Failure key={index} error={error} />)}
      {logs(null)}
      {view.input.map(card)}
      {made.get(-1)?.map((record, index) => (
        <article class="record" key={`held ${index}`}>
          <header>
            <strong>At the end of the input</strong>
          </header>
          <FieldTable after={record} />
        </article>
      ))}
    </>
  );
}
