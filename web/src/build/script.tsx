// A script's editor, and the debugger that steps through one record's trace.
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { useGet } from "../api.ts";
import { differences, type Fields, show } from "../json.ts";
import { Empty, IconButton } from "../parts/basics.tsx";
import { Editor, languageOf, type Mark } from "../parts/editor.tsx";
import { FieldTable } from "../parts/fields.tsx";
import type { Letter, StageView, TraceStep } from "../types.ts";
import type { Workspace } from "../workspace.ts";
import { readApi, scriptCompletion } from "./completion.ts";
import type { Part } from "./definition.ts";
import type { Editing } from "./form.tsx";

interface Props {
  part: Part;
  editing: Editing;
  workspace: Workspace;
  view?: StageView;
  /** The record that is being stepped through. */
  record?: number;
  busy: boolean;
  stopDebugging(): void;
}

export function Script({ part, editing, workspace, view, record, busy, stopDebugging }: Props) {
  const { definition } = editing, path = definition.scriptFile(part), file = path ? workspace.get(path) : undefined;
  const declarations = useGet<string>("script-types").data;
  const api = useMemo(() => readApi(declarations ?? ""), [declarations]);
  const [position, setPosition] = useState<number>();
  useLayoutEffect(() => setPosition(undefined), [record]);

  const failures = (errors: Letter[]) =>
    definition.inScript(
      part,
      errors.flatMap(({ script, message }) => script ? [{ ...script, message, severity: "warning" as const }] : []),
    );
  const error = view?.errors.find(({ index, script, code }) => index === record && script && code === null);
  const steps = useMemo(() => {
    const ran = view?.trace.filter((step) => step.record === record) ?? [];
    // The statement that threw never finished, so it is not in the trace.
    const thrown = error &&
      {
        path: path ?? `<${part.id}>`,
        line: failures([error])[0]?.line ?? 0,
        source: "",
        variables: ran.findLast((step) => !step.truncated)?.variables ?? {},
      };
    return thrown ? [...ran, { ...thrown, record: record! }] : ran;
  }, [view, record]);
  const at = Math.min(position ?? (error ? Infinity : 0), steps.length - 1), step: TraceStep | undefined = steps[at];
  const thrown = at === steps.length - 1 ? error : undefined;
  const before = steps[at - 1]?.variables ?? step?.variables ?? {};
  const isHere = step?.path === (path ?? `<${part.id}>`);
  const mark = useMemo((): Mark | undefined => {
    if (step && isHere) {
      return { line: step.line, failed: !!thrown, note: thrown?.message ?? changes(before, step.variables) };
    }
  }, [step]);

  if (path && !file) return <div class="editor" />;
  if (file?.error) {
    return (
      <Empty title={`${path} cannot be opened here`}>
        <p>{file.error}</p>
      </Empty>
    );
  }
  const seen = new Map(failures(view?.errors ?? []).map((problem) => [problem.line, problem]));
  return (
    <>
      <Editor
        label="Script"
        language={part.type === "python" ? "python" : languageOf(path ?? "")}
        mark={mark}
        text={file?.text ?? String(part.settings.script ?? "")}
        change={(text) =>
          path ? workspace.edit(path, text) : editing.write(definition.set([...part.path, "script"], text))}
        problems={[
          ...definition.inScript(part, editing.problems),
          ...editing.problems.some(({ severity }) => severity === "error") ? [] : seen.values(),
        ]}
        complete={scriptCompletion(api, view?.input ?? [], part.type)}
      />
      {record === undefined
        ? <p class="hint">Click a record in the preview to step through this script.</p>
        : (
          <Debugger record={record} at={at} total={steps.length} go={setPosition} close={stopDebugging}>
            {!step && <p class="quiet padded">{busy ? "Tracing…" : "The script did not run for this record."}</p>}
            {thrown && <div class="failure">{thrown.message}</div>}
            {step && !isHere && <pre class="padded">{step.path}:{step.line} {step.source.trim()}</pre>}
            {step?.truncated && (
              <p class="quiet padded">The trace ends here: the script ran more statements than one holds.</p>
            )}
            {step && !step.truncated && (
              <FieldTable before={inScope(before, step.variables)} after={step.variables} open={2} />
            )}
          </Debugger>
        )}
    </>
  );
}

function inScope(before: Fields, now: Fields): Fields {
  return Object.fromEntries(Object.entries(before).filter(([name]) => Object.hasOwn(now, name)));
}

function changes(before: Fields, now: Fields): string {
  const changed = differences(before, now).filter(({ change }) => change === "added" || change === "changed");
  const text = changed.map(({ path, after }) => `${path} = ${show(after)}`).join(", ");
  return text.length > 90 ? `${text.slice(0, 90)}…` : text;
}

interface Controls {
  record: number;
  at: number;
  total: number;
  go(step: number): void;
  close(): void;
  children: ComponentChildren;
}

function Debugger({ record, at, total, go, close, children }: Controls) {
  const step = (by: number) => total && go(Math.min(Math.max(at + by, 0), total - 1));
  useLayoutEffect(() => {
    const press = (event: KeyboardEvent) => {
      const typing = (event.target as Element).closest("input, textarea, select, .editor, dialog");
      const by = event.key === "F10"
        ? event.shiftKey ? -1 : 1
        : typing || event.altKey
        ? 0
        : { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (by) event.preventDefault(), step(by);
    };
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  });
  return (
    <section class="debugger" aria-label="Debugger">
      <header>
        <strong>Record #{record + 1}</strong>
        <IconButton icon="first" label="First step" onClick={() => step(-total)} />
        <IconButton icon="left" label="Step back (←)" onClick={() => step(-1)} />
        <IconButton icon="right" label="Step forward (→)" onClick={() => step(1)} />
        <IconButton icon="last" label="Last step" onClick={() => step(total)} />
        <input
          type="range"
          aria-label="Step"
          min={0}
          max={Math.max(total - 1, 0)}
          value={at}
          onInput={(event) => go(Number(event.currentTarget.value))}
        />
        <span class="quiet" aria-live="polite">Step {at + 1} of {total}</span>
        <IconButton icon="close" label="Close the debugger" onClick={close} />
      </header>
      <div class="scroll">{children}</div>
    </section>
  );
}
