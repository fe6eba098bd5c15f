// Chooses what the preview is of.
import { pipelineUrl, useGet } from "../api.ts";
import { Choice } from "../parts/basics.tsx";
import { place } from "../parts/fields.tsx";
import type { Letter } from "../types.ts";
import { base64, type Sample } from "./previewing.ts";

export function SampleChooser(
  { name, isQuery, sample, change }: { name: string; isQuery: boolean; sample: Sample; change(sample: Sample): void },
) {
  const letters = useGet<Letter[]>(sample.from === "letter" ? pipelineUrl(name, "/errors") : null).data?.filter((
    letter,
  ) => letter.record);
  const upload = async (file?: File) => {
    if (!file) return;
    const name = file.name.replace(/[^\w .()-]/g, "_").replace(/^\W/, "_").slice(-100);
    change({ ...sample, upload: { name, base64: base64(new Uint8Array(await file.arrayBuffer())) } });
  };
  return (
    <div class="sample">
      <div class="bar">
        {!isQuery && (
          <Choice
            label="Sample"
            value={sample.from}
            choose={(from) => change({ ...sample, from })}
            options={{ source: "Source", paste: "Paste", upload: "Upload", letter: "Dead letter" }}
          />
        )}
        {!isQuery && sample.from !== "letter" && (
          <select
            class="push"
            aria-label="Records in the sample"
            value={sample.limit}
            onChange={(event) => change({ ...sample, limit: Number(event.currentTarget.value) })}
          >
            {[10, 25, 100, 500].map((limit) => <option key={limit} value={limit}>First {limit}</option>)}
          </select>
        )}
        {isQuery && <span class="quiet">Queries to try, one a line</span>}
      </div>
      {sample.from === "paste" && (
        <textarea
          aria-label="Pasted records"
          rows={isQuery ? 2 : 5}
          spellcheck={false}
          value={sample.pasted}
          placeholder={isQuery ? "q=oak&rows=5" : "JSON, JSON lines, or CSV with a header"}
          onInput={(event) => change({ ...sample, pasted: event.currentTarget.value })}
        />
      )}
      {sample.from === "upload" && (
        <input
          type="file"
          aria-label="Sample file"
          onChange={(event) => upload(event.currentTarget.files?.[0])}
        />
      )}
      {sample.from === "letter" && (
        <select
          aria-label="Dead letter"
          value={sample.letter ?? ""}
          onChange={(event) => change({ ...sample, letter: Number(event.currentTarget.value) })}
        >
          <option value="" disabled>
            {letters?.length === 0 ? "There are no open dead letters" : "Choose a dead letter"}
          </option>
          {sample.letter && !letters?.some(({ id }) => id === sample.letter) && (
            <option value={sample.letter}>#{sample.letter}</option>
          )}
          {letters?.map(({ id, origin, message }) => (
            <option key={id} value={id}>#{id} {place(origin)} · {message.slice(0, 70)}</option>
          ))}
        </select>
      )}
    </div>
  );
}
