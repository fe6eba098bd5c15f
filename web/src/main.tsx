// The workbench: signing in, choosing a pipeline, and the theme.
import { type ComponentChildren, render } from "preact";
import { useEffect, useState } from "preact/hooks";
import { call, keepToken, useGet } from "./api.ts";
import { type Flow, Flows } from "./pages/flows.tsx";
import { PipelinePage } from "./pages/pipeline.tsx";
import { Choice, Dialog, Empty, IconButton, Notice, Toasts } from "./parts/basics.tsx";
import type { PipelineEntry } from "./types.ts";
import { useWorkspace } from "./workspace.ts";

const THEME = "stageline.theme", FLOWS = "#flows";

const STARTERS = {
  index:
    "stages:\n  - type: javascript\n    script: |\n      function transform(input, emitter, context) {\n        emitter.emit(input);\n      }\n",
  query: "kind: query\nstages:\n  - type: search\n    index: index\n",
};

/** The address after `#`. A token in it is kept, and taken out of the address and the history. */
function readHash(): string {
  if (location.hash.startsWith("#token=")) {
    keepToken(decodeURIComponent(location.hash.slice("#token=".length)));
    history.replaceState(null, "", location.pathname);
  }
  return location.hash;
}

function toggleTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem(THEME, dataset.theme = isDark ? "light" : "dark");
}

function App() {
  const [hash, setHash] = useState(readHash), [creating, setCreating] = useState(false);
  const pipelines = useGet<PipelineEntry[]>("pipelines", 2000), workspace = useWorkspace();
  const flows = useGet<Flow[]>(pipelines.data ? "flows" : null).data ?? [];
  useEffect(() => addEventListener("hashchange", () => (setHash(readHash()), pipelines.reload())), []);
  const status = pipelines.error?.status;
  if (status === 401 || status === 403) return <SignIn retry={pipelines.reload} limited={status === 403} />;
  if (!pipelines.data) return pipelines.error ? <Empty title={pipelines.error.message} /> : null;

  const [, name, tab = "build"] = hash.split("/");
  const showsFlows = hash === FLOWS || (!pipelines.data.length && flows.length > 0);
  const pipeline = showsFlows
    ? undefined
    : pipelines.data.find((one) => encodeURIComponent(one.name) === name) ?? pipelines.data[0];
  const top = (middle: ComponentChildren) => (
    <>
      <header class="top">
        <img src="static/icon.svg" alt="" width={24} height={24} />
        <strong class="brand">Stageline</strong>
        <select
          aria-label="Pipeline"
          value={pipeline ? `#/${encodeURIComponent(pipeline.name)}` : showsFlows ? FLOWS : ""}
          onChange={(event) => location.hash = event.currentTarget.value}
        >
          {!pipelines.data!.length && <option value="">No pipelines</option>}
          {pipelines.data!.map((one) => (
            <option key={one.name} value={`#/${encodeURIComponent(one.name)}`}>{one.name}</option>
          ))}
          <option value={FLOWS}>Flows and documents</option>
        </select>
        <IconButton icon="plus" label="New pipeline" onClick={() => setCreating(true)} />
        {middle}
        <IconButton icon="theme" label="Switch between light and dark" onClick={toggleTheme} />
      </header>
      {pipelines.error && <Notice tone="error">{pipelines.error.message} Your edits stay in this page.</Notice>}
    </>
  );
  return (
    <>
      {pipeline ? <PipelinePage key={pipeline.name} {...{ pipeline, tab, workspace, top }} /> : (
        <>
          {top(<span class="push" />)}
          <main>
            {showsFlows ? <Flows flows={flows} /> : (
              <Empty title="This folder has no pipelines yet">
                <p>
                  A pipeline is one YAML file. Make one here, or bring yours over with <code>stageline import</code>.
                </p>
                <button type="button" class="primary" onClick={() => setCreating(true)}>Create a pipeline</button>
              </Empty>
            )}
          </main>
        </>
      )}
      {creating && <NewPipeline close={() => setCreating(false)} />}
      <Toasts />
    </>
  );
}

function NewPipeline({ close }: { close(): void }) {
  const [name, setName] = useState(""),
    [kind, setKind] = useState<keyof typeof STARTERS>("index"),
    [error, setError] = useState<string>();
  const create = (event: Event) => {
    event.preventDefault();
    call("POST", "files", { files: { [`${name}.yaml`]: { text: STARTERS[kind], revision: "absent" } } })
      .then(() => (location.hash = `#/${encodeURIComponent(name)}`, close()), (failure) => setError(failure.message));
  };
  return (
    <Dialog title="New pipeline" close={close}>
      <form class="form" onSubmit={create}>
        <div class="property">
          <label class="property-name" for="new-name">Name</label>
          <input
            id="new-name"
            type="text"
            required
            pattern="[^.\/:][^.\/]*"
            title="No dots or slashes"
            value={name}
            onInput={(event) => setName(event.currentTarget.value)}
          />
        </div>
        {error && <Notice tone="error">{error}</Notice>}
        <div class="bar">
          <Choice
            label="Kind"
            options={{ index: "Moves records", query: "Answers searches" }}
            value={kind}
            choose={setKind}
          />
          <button type="submit" class="primary push">Create</button>
        </div>
      </form>
    </Dialog>
  );
}

function SignIn({ retry, limited }: { retry(): void; limited: boolean }) {
  const [token, setToken] = useState(""), [tried, setTried] = useState(false);
  const submit = (event: Event) => {
    event.preventDefault();
    keepToken(token.trim());
    retry();
    call("GET", "pipelines").catch(() => setTried(true));
  };
  return (
    <form class="card sign-in" onSubmit={submit}>
      <img src="static/icon.svg" alt="" width={40} height={40} />
      <h1>Stageline</h1>
      <p class="quiet">
        Enter the token that <code>stageline serve</code> printed, or the one in <code>STAGELINE_TOKEN</code>.
      </p>
      <input
        type="password"
        aria-label="Token"
        pattern="[ -~]+"
        required
        autofocus
        value={token}
        onInput={(event) => setToken(event.currentTarget.value)}
      />
      {tried && (
        <Notice tone="error">
          {limited ? "That token may only process, ingest and query." : "That is not this server's token."}
        </Notice>
      )}
      <button type="submit" class="primary">Open the workbench</button>
    </form>
  );
}

document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
render(<App />, document.body);
