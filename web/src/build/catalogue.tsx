// The searchable list of components.
import { useState } from "preact/hooks";
import { parse } from "yaml";
import { isFields } from "../json.ts";
import { Dialog, Empty, Prose } from "../parts/basics.tsx";
import type { Component } from "../types.ts";
import type { Settings } from "./definition.ts";

const SCRIPTS: Record<string, string> = {
  javascript: "function transform(input, emitter, context) {\n  emitter.emit(input);\n}\n",
  python: "def transform(record, emitter, context):\n    emitter.emit(record)\n",
  javascript_index: "function (doc, ctx) {\n  return doc;\n}\n",
  javascript_query: 'function (request, response, ctx) {\n  request.putSingleParam("rows", "10");\n}\n',
};

/** A script that passes records on, or else the example's values for the properties that are required. */
function startingSettings({ type, kind, example, schema }: Component): Settings {
  if (kind === "stage" && type in SCRIPTS) return { type, script: SCRIPTS[type] };
  const shown = Object.entries(parse(example || "{}", { logLevel: "silent" })?.[kind] ?? {});
  const required = shown.filter(([name]) => schema.required?.includes(name));
  // A mapping's keys are the example's own field names, which would only have to be removed.
  return { type, ...Object.fromEntries(required.map(([name, value]) => [name, isFields(value) ? {} : value])) };
}

export function Catalogue(
  { kind, components, choose, close }: {
    kind: Component["kind"];
    components: Component[];
    choose(settings: Settings): void;
    close(): void;
  },
) {
  const [search, setSearch] = useState(""), [active, setActive] = useState(0);
  const words = search.toLowerCase().split(/[\s_]+/).filter(Boolean);
  const rank = ({ type }: Component) =>
    !words.length
      ? Number(type in SCRIPTS)
      : Number(type === words.join("_")) + Number(words.every((word) => type.includes(word)));
  const found = components
    .filter((one) =>
      one.kind === kind &&
      words.every((word) => `${one.type} ${one.tags.join(" ")} ${one.description}`.toLowerCase().includes(word))
    )
    .sort((a, b) => rank(b) - rank(a));
  const press = (event: KeyboardEvent) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && found.length) {
      const next = (active + step + found.length) % found.length;
      setActive(next);
      document.getElementById(`component-${next}`)?.scrollIntoView({ block: "nearest" });
    } else if (event.key === "Enter" && found[active]) choose(startingSettings(found[active]));
    else return;
    event.preventDefault();
  };
  return (
    <Dialog title={`Add a ${kind}`} close={close}>
      <input
        class="wide"
        type="text"
        role="combobox"
        aria-label="Search the catalogue"
        aria-expanded
        aria-controls="components"
        aria-activedescendant={`component-${active}`}
        placeholder="Search by name or by what it does"
        value={search}
        onKeyDown={press}
        onInput={(event) => (setSearch(event.currentTarget.value), setActive(0))}
      />
      <ul class="catalogue" id="components" role="listbox" aria-label="Components">
        {found.map((one, index) => (
          <li
            key={one.type}
            id={`component-${index}`}
            role="option"
            aria-selected={index === active}
            onMouseMove={() => setActive(index)}
            onClick={() => choose(startingSettings(one))}
          >
            <div>
              <strong>{one.type}</strong>
              {one.tags.slice(0, 3).map((tag) => <span class="tag" key={tag}>{tag}</span>)}
            </div>
            <p>
              <Prose text={one.description.split("\n\n")[0]} />
            </p>
          </li>
        ))}
        {!found.length && (
          <Empty title={`No ${kind} matches`}>
            <p>A few lines in a javascript or python stage can do the rest.</p>
          </Empty>
        )}
      </ul>
    </Dialog>
  );
}
