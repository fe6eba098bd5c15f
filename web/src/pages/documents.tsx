// A store's documents, and each one's envelope.
import { useState } from "preact/hooks";
import { useGet } from "../api.ts";
import { type Fields, isFields, show, type Value } from "../json.ts";
import { count, Empty, IconButton } from "../parts/basics.tsx";
import { FieldTable } from "../parts/fields.tsx";

interface Database {
  name: string;
  count: number;
  collections: Record<string, number>;
}

interface Stored {
  uri: string;
  format: string;
  collections: string[];
  content: Value;
}

const PAGE = 50;

export function Documents({ store }: { store: string | null }) {
  const url = (path: string, params: Record<string, string> = {}) =>
    `store${path}?${new URLSearchParams({ ...params, ...store && { store } })}`;
  const databases = useGet<Database[]>(url(""), 3000).data;
  const [view, setView] = useState<{ database?: string; collection?: string; pages: string[]; uri?: string }>({
    pages: [],
  });
  const database = databases?.find(({ name }) => name === view.database) ??
    databases?.find(({ name }) => /final/i.test(name)) ?? databases?.[0];
  const base = database && `/${encodeURIComponent(database.name)}`, { collection, pages } = view;
  const page = useGet<{ count: number; documents: Stored[] }>(
    base
      ? url(`${base}/documents`, { after: pages.at(-1) ?? "", limit: `${PAGE}`, ...collection && { collection } })
      : null,
    3000,
  ).data;
  const uri = view.uri ?? page?.documents[0]?.uri;
  const stored = useGet<Stored>(base && uri ? url(`${base}/document`, { uri }) : null, 3000).data;
  if (!databases) return null;
  if (!database) {
    return (
      <Empty title="The store is empty">
        <p>Run an input flow to load documents, and then a harmonize flow to make their envelopes.</p>
      </Empty>
    );
  }
  return (
    <div class="split">
      <div class="list">
        <select
          aria-label="Database"
          value={database.name}
          onChange={(event) => setView({ database: event.currentTarget.value, pages: [] })}
        >
          {databases.map(({ name, count: size }) => <option key={name} value={name}>{name} ({count(size)})</option>)}
        </select>
        <select
          aria-label="Collection"
          value={collection ?? ""}
          onChange={(event) => setView({ database: database.name, collection: event.currentTarget.value, pages: [] })}
        >
          <option value="">All collections</option>
          {Object.entries(database.collections).map(([name, size]) => (
            <option key={name} value={name}>{name} ({count(size)})</option>
          ))}
        </select>
        <nav class="scroll" aria-label="Documents">
          {page?.documents.map((one) => (
            <button
              type="button"
              key={one.uri}
              aria-current={one.uri === uri}
              onClick={() => setView({ ...view, uri: one.uri })}
            >
              <code class="clipped">{one.uri}</code>
            </button>
          ))}
        </nav>
        <div class="tally">
          {count(page?.count ?? 0, "document")}
          <span class="push" />
          <IconButton
            icon="left"
            label="Previous page"
            disabled={!pages.length}
            onClick={() => setView({ ...view, uri: undefined, pages: pages.slice(0, -1) })}
          />
          <IconButton
            icon="right"
            label="Next page"
            disabled={(pages.length + 1) * PAGE >= (page?.count ?? 0)}
            onClick={() => setView({ ...view, uri: undefined, pages: [...pages, page!.documents.at(-1)!.uri] })}
          />
        </div>
      </div>
      {stored && (
        <div class="page">
          <header class="page-head">
            <h1 class="clipped">{stored.uri}</h1>
            {stored.collections.map((name) => <span class="tag" key={name}>{name}</span>)}
          </header>
          {sections(stored).map(([title, content]) => (
            <section class="record" key={title} aria-label={title}>
              <header>
                <strong class="capital">{title}</strong>
              </header>
              {isFields(content)
                ? <FieldTable after={content} open={3} />
                : (
                  <pre class="padded">{typeof content === "string" ? content.slice(0, 100_000) : show(content, "")}</pre>
                )}
            </section>
          ))}
        </div>
      )}
    </div>
  );
}

/** An envelope's headers, triples and instance; or else the whole content. */
function sections({ format, content }: Stored): [string, Value][] {
  if (format === "xml") {
    const root = new DOMParser().parseFromString(content as string, "application/xml").documentElement;
    if (root.localName === "envelope") {
      return [...root.children].map((
        child,
      ) => [child.localName, child.children.length ? elements(child) : child.textContent ?? ""]);
    }
  }
  const envelope = isFields(content) ? content.envelope ?? content : null;
  return isFields(envelope) && "headers" in envelope
    ? Object.entries(envelope).filter(([, part]) => part !== null)
    : [[format === "binary" ? "content, as base64" : "content", content]];
}

/** The text and the attributes under an element, by path. */
function elements(parent: Element, prefix = ""): Fields {
  const children = [...parent.children];
  return Object.fromEntries(children.flatMap((child) => {
    const namesakes = children.filter(({ tagName }) => tagName === child.tagName);
    const path = prefix + child.tagName + (namesakes.length > 1 ? `[${namesakes.indexOf(child) + 1}]` : "");
    const attributes = [...child.attributes].filter(({ name }) => !name.startsWith("xmlns")).map((
      { name, value },
    ) => [`${path}/@${name}`, value]);
    const isMixed = [...child.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.textContent!.trim());
    return [
      ...attributes,
      ...child.children.length && !isMixed ? Object.entries(elements(child, `${path}/`)) : [[path, child.textContent]],
    ];
  }));
}
