// The middle pane: the chosen part, as a form or as its script.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { Choice, IconButton, Prose } from "../parts/basics.tsx";
import type { Component, Schema } from "../types.ts";
import type { Part } from "./definition.ts";
import { type Editing, Properties } from "./form.tsx";

const text = (description: string): Schema => ({ type: "string", description });

const PLACED: Record<string, Schema> = {
  id: text("Its name in counts, dead letters and tests."),
  label: text("A title for people."),
  when: text("A JavaScript expression over `record` and `meta`. Other records pass by."),
};

const SHARED: Partial<Record<Part["kind"], Record<string, Schema>>> = {
  stage: {
    ...PLACED,
    on_error: {
      enum: ["dead_letter", "pass", "fail"],
      default: "dead_letter",
      description: "Keep a failed record as a dead letter, pass it on as it came in, or stop the run.",
    },
  },
  sink: { ...PLACED, stages: { type: "array", description: "Stages for this sink alone." } },
};

const PIPELINE: Schema = {
  properties: {
    description: text("What it is for."),
    params: { type: "object", description: "Defaults for `${name}`." },
    plugins: { type: "array", items: { type: "string" }, description: "Python files that define components." },
    errors: {
      type: "object",
      properties: {
        tolerate: {
          default: 0,
          description: "Succeed with up to this many dead letters: a count, or a share such as 1%.",
        },
        abort: { description: "Stop, and publish no file, past this many." },
      },
    },
  },
};

export function PipelineSettings({ editing }: { editing: Editing }) {
  const { data } = editing.definition;
  return (
    <>
      <header class="pane-head">
        <h1>Settings</h1>
      </header>
      <div class="scroll form">
        <Properties
          editing={editing}
          root={PIPELINE}
          schema={PIPELINE}
          path={[]}
          value={data}
          omit={["source", "stages", "sinks", "resources"]}
        />
      </div>
    </>
  );
}

interface Props {
  part: Part;
  component?: Component;
  editing: Editing;
  move(to: number): void;
  remove(): void;
  /** Its script's editor, if it has a script. */
  script?: ComponentChildren;
  debugging: boolean;
}

export function Inspector({ part, component, editing, move, remove, script, debugging }: Props) {
  const [chosen, setTab] = useState<"script" | "form">("script");
  const { definition, write } = editing, { path, settings } = part, index = path.at(-1);
  const shared = SHARED[part.kind], schema = component?.schema ?? {}, skipped = settings.skip === true;
  const engineKeys = ["type", ...shared ? ["skip", ...Object.keys(shared)] : [], ...script ? ["script"] : []];
  const tab = !script ? "form" : debugging ? "script" : chosen;
  return (
    <>
      <header class="pane-head">
        <h1 class="clipped">{String(settings.label ?? part.id)}</h1>
        <span class="tag">{part.type}</span>
        <span class="push" />
        {script && !debugging && (
          <Choice label="View" options={{ script: "Script", form: "Properties" }} value={tab} choose={setTab} />
        )}
        {shared && (
          <label class="inline">
            <input
              type="checkbox"
              role="switch"
              checked={skipped}
              onChange={() => write(definition.set([...path, "skip"], skipped ? undefined : true))}
            />Skip
          </label>
        )}
        {typeof index === "number" && <IconButton icon="up" label="Move up (Alt+↑)" onClick={() => move(index - 1)} />}
        {typeof index === "number" && (
          <IconButton
            icon="down"
            label="Move down (Alt+↓)"
            onClick={() => move(index + 1)}
          />
        )}
        <IconButton icon="trash" label={`Remove this ${part.kind}`} onClick={remove} />
      </header>
      {tab === "script" ? script : (
        <div class="scroll form">
          {component && (
            <p class="about">
              <Prose text={component.description} />
            </p>
          )}
          {part.kind === "resource" && (
            <div class="property">
              <label class="property-name" for="resource-name">name</label>
              <input
                id="resource-name"
                type="text"
                defaultValue={part.id}
                onChange={({ currentTarget: { value } }) => value && editing.rename(path, value)}
              />
            </div>
          )}
          <Properties editing={editing} root={schema} schema={schema} path={path} value={settings} omit={engineKeys} />
          {shared && <h2>In the pipeline</h2>}
          {shared && (
            <Properties
              editing={editing}
              root={{}}
              schema={{ properties: shared }}
              path={path}
              value={settings}
              omit={Object.keys(settings).filter((key) => !(key in shared))}
            />
          )}
        </div>
      )}
    </>
  );
}
