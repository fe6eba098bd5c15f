// Data Hub flows: their runs, their dead letters, and the envelopes that they make.
import { useState } from "preact/hooks";
import { call, pipelineUrl, useGet } from "../api.ts";
import { Action, Choice, Empty, Icon } from "../parts/basics.tsx";
import type { Cause, Run } from "../types.ts";
import { Documents } from "./documents.tsx";
import { Letters } from "./letters.tsx";
import { Runs } from "./runs.tsx";

export interface Flow {
  name: string;
  entity: string;
  flow: string;
  kind: "input" | "harmonize";
  data_format: string;
  language: string;
  store: string | null;
}

export function Flows({ flows }: { flows: Flow[] }) {
  const [chosen, setChosen] = useState<string>(), flow = flows.find(({ name }) => name === chosen) ?? flows[0];
  if (!flow) {
    return (
      <div class="stack">
        <Empty title="No Data Hub flows in this folder">
          <p>
            Serve a Data Hub project's folder, or make a flow with <code>stageline new flow</code>.
          </p>
        </Empty>
        <Documents store={null} />
      </div>
    );
  }
  return (
    <div class="split">
      <nav class="outline scroll" aria-label="Flows">
        {[...Map.groupBy(flows, ({ entity }) => entity)].map(([entity, own]) => (
          <section key={entity}>
            <h2>{entity}</h2>
            {own.map((one) => (
              <button
                type="button"
                key={one.name}
                class={one.kind === "input" ? "part source" : "part stage"}
                aria-current={one === flow}
                onClick={() => setChosen(one.name)}
              >
                <span class="part-icon">
                  <Icon name={one.kind === "input" ? "source" : "code"} />
                </span>
                <span class="part-text">
                  <strong>{one.flow}</strong>
                  <small>{one.kind} · {one.language} · {one.data_format}</small>
                </span>
              </button>
            ))}
          </section>
        ))}
      </nav>
      <FlowPage key={flow.name} flow={flow} />
    </div>
  );
}

function FlowPage({ flow }: { flow: Flow }) {
  const [tab, setTab] = useState<"documents" | "runs" | "letters">("documents");
  const [started, setStarted] = useState<number>(), [input, setInput] = useState("");
  const causes = useGet<Cause[]>(tab === "letters" ? pipelineUrl(flow.name, "/causes") : null, 3000);
  const start = async (route: string, body: object = {}) => {
    setStarted((await call<Run>("POST", pipelineUrl(flow.name, route), body)).id);
    setTab("runs");
  };
  return (
    <div class="stack">
      <header class="pane-head">
        <h1 class="clipped">{flow.flow}</h1>
        <Choice
          label="View"
          options={{ documents: "Envelopes", runs: "Runs", letters: "Dead letters" }}
          value={tab}
          choose={setTab}
        />
        <span class="push" />
        {flow.kind === "input" && (
          <input
            type="text"
            class="narrow"
            aria-label="Input"
            placeholder="A file or folder to load"
            value={input}
            onInput={(event) => setInput(event.currentTarget.value)}
          />
        )}
        <Action
          class="primary"
          disabled={flow.kind === "input" && !input}
          run={() => start("/runs", input ? { input } : {})}
        >
          <Icon name="play" />Run the flow
        </Action>
      </header>
      {tab === "documents" && <Documents store={flow.store} />}
      {tab === "runs" && <Runs name={flow.name} started={started} showLetters={() => setTab("letters")} />}
      {tab === "letters" && <Letters name={flow.name} causes={causes} replay={(which) => start("/replay", which)} />}
    </div>
  );
}
