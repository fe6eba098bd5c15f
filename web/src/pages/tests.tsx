// A pipeline's test file, beside its results.
import { useEffect, useState } from "preact/hooks";
import { call, pipelineUrl } from "../api.ts";
import { Action, Empty, Icon, Notice } from "../parts/basics.tsx";
import { Editor } from "../parts/editor.tsx";
import type { Workspace } from "../workspace.ts";

interface Results {
  file: string;
  cases: { name: string; line: number; faults: string[] }[];
}

const FIRST = "tests:\n  - name: passes a record on\n    input: [{id: 1}]\n    expect: [{id: 1}]\n";

export function Tests({ name, workspace }: { name: string; workspace: Workspace }) {
  const [results, setResults] = useState<Results>(), [error, setError] = useState<string>();
  const run = () =>
    call<Results>("POST", pipelineUrl(name, "/test")).then(
      (next) => (setResults(next), setError(undefined)),
      (failure) => setError(failure.message),
    );
  useEffect(() => void run(), []);
  const path = results?.file ?? `${name}.test.yaml`, file = workspace.get(path);
  if (!file) return null;
  if (!file.text && !file.saved) {
    return (
      <Empty title="No tests yet">
        <p>A test gives the pipeline some records and says what should come out. A dead letter can be saved as one.</p>
        <button type="button" class="primary" onClick={() => workspace.edit(path, FIRST)}>Write the first test</button>
      </Empty>
    );
  }
  const cases = results?.cases ?? [], failed = cases.filter(({ faults }) => faults.length);
  return (
    <div class="halves">
      <section class="inspector">
        <header class="pane-head">
          <h1>{path}</h1>
        </header>
        <Editor
          label={path}
          text={file.text}
          language="yaml"
          change={(text) => workspace.edit(path, text)}
          problems={failed.map(({ line, faults }) => ({
            path,
            line,
            column: 0,
            severity: "error",
            message: faults.join("\n"),
          }))}
        />
      </section>
      <section class="preview" aria-label="Results">
        <header class="pane-head">
          <h1>{results ? `${cases.length - failed.length} passed, ${failed.length} failed` : "Results"}</h1>
          <Action class="push" run={() => workspace.save().then(run)}>
            <Icon name="play" />Save and test
          </Action>
        </header>
        <div class="scroll">
          {error && <Notice tone="error">{error}</Notice>}
          {cases.map(({ name, faults }, index) => (
            <article key={index} class={faults.length ? "record failed" : "record"}>
              <header>
                <span
                  class={faults.length ? "dot failed" : "dot succeeded"}
                  role="img"
                  aria-label={faults.length ? "failed" : "passed"}
                />
                <strong>{name}</strong>
              </header>
              {faults.map((fault) => <div class="failure" key={fault}>{fault}</div>)}
            </article>
          ))}
        </div>
      </section>
    </div>
  );
}
