// Completes the script API, from its TypeScript declarations, and the fields that the sample has.
import type { Completion, CompletionSource } from "@codemirror/autocomplete";
import { type Fields, isFields, show, type Value } from "../json.ts";

/** Each interface's members. */
export type Api = Map<string, (Completion & { gives: string })[]>;

export function readApi(declarations: string): Api {
  const api: Api = new Map();
  for (
    const [, , name, body] of declarations.matchAll(
      /^( *)(?:declare )?(?:interface|class) (\w+)[^\n]*\{\n(.*?)^\1\}/gms,
    )
  ) {
    const members = [...body.matchAll(/(?:\/\*\* (.*) \*\/\s+)?^ +(\w+)\??(\(.*\))?: (.*);$/gm)].map((
      [, info, label, takes, gives],
    ) => (
      { label, info, gives: /\w*/.exec(gives)![0], detail: takes?.replace(/: (\{[^}]*\}|[^,)]*)/g, "") ?? gives }
    ));
    api.set(
      name,
      members.filter((member, index) => members.findIndex(({ label }) => label === member.label) === index),
    );
  }
  return api;
}

const CHAIN = String.raw`[\w$]+(?:\??\.[\w$]+(?:\([^()]*\))?)*`;
const FUSION: Record<string, string> = { doc: "PipelineDocument", ctx: "PipelineContext", request: "QueryRequest" };

function snakeCase(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
}

export function scriptCompletion(api: Api, sample: Fields[], stageType: string): CompletionSource {
  const isPython = stageType === "python", spell = isPython ? snakeCase : (name: string) => name;
  const isFusion = stageType.startsWith("javascript_");

  /** An interface's name, or the values that the sample has there. */
  function meaning(chain: string, script: string, depth = 0): string | Value[] | undefined {
    const [head, ...rest] = chain.replace(/\([^()]*\)/g, "").split(/\??\./);
    const names = /transform\s*(?:=\s*(?:function\s*)?)?\(([^)]*)\)/.exec(script)?.[1].split(",").map((name) =>
      /[\w$]+/.exec(name)?.[0]
    );
    const assigned = new RegExp(String.raw`\b${head.replaceAll("$", "\\$")}\s*=\s*(${CHAIN})`).exec(script);
    let found = isFusion
      ? FUSION[head]
      : [sample, "Emitter", "Context"][names?.indexOf(head) ?? -1] as string | Value[] | undefined;
    if (!found && assigned && depth < 3) found = meaning(assigned[1], script, depth + 1);
    for (const step of rest) {
      found = typeof found === "string"
        ? api.get(found)?.find(({ label }) => label === step || spell(label) === step)?.gives
        : found?.filter(isFields).map((fields) => fields[step]);
    }
    return found;
  }

  function fields(values: Value[]): Completion[] {
    const examples = new Map(values.filter(isFields).flatMap((one) => Object.entries(one)).reverse());
    return [...examples].map(([label, value]) => ({ label, detail: show(value).slice(0, 40) }));
  }

  return (context) => {
    const quoted = context.matchBefore(/(\[|\.(get|\w*Field\w*)\()["'][^"']*/);
    if (quoted) {
      return { from: quoted.from + quoted.text.search(/["']/) + 1, options: fields(sample), validFor: /^[^"']*$/ };
    }
    const typed = context.matchBefore(new RegExp(String.raw`${CHAIN}\??\.[\w$]*`));
    if (!typed) return null;
    const dot = typed.text.lastIndexOf("."),
      found = meaning(typed.text.slice(0, dot).replace(/\?$/, ""), context.state.doc.toString());
    const options = typeof found === "string"
      ? (api.get(found) ?? []).map((member) => ({ ...member, label: spell(member.label) }))
      : isPython
      ? []
      : fields(found ?? []).filter(({ label }) => /^[A-Za-z_$][\w$]*$/.test(label));
    return { from: typed.from + dot + 1, options, validFor: /^[\w$]*$/ };
  };
}
