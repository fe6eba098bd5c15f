// Says whether a dead letter passes with the edits so far, and offers the next steps.
import { call, pipelineUrl } from "../api.ts";
import { Action, Notice, tell } from "../parts/basics.tsx";
import type { Workspace } from "../workspace.ts";
import type { Previewing } from "./previewing.ts";

export function LetterVerdict(
  { name, letter, previewing, workspace, replay }: {
    name: string;
    letter: number;
    previewing: Previewing;
    workspace: Workspace;
    replay(): Promise<void>;
  },
) {
  const { preview, error, busy } = previewing;
  if (!preview) return null;
  const passes = !error && !preview.errors.length && preview.stages.every(({ errors }) => !errors.length);
  const keep = async () => {
    await workspace.save();
    const { file } = await call<{ file: string }>("POST", pipelineUrl(name, `/errors/${letter}/test`));
    tell(`Added a test to ${file}`);
    await workspace.refreshAll();
  };
  return (
    <Notice tone={passes ? "good" : "warning"}>
      <strong>Dead letter #{letter} {passes ? "passes now" : "still fails"}</strong>
      <p>{passes ? "Either step saves your edits first." : "Edit the stage. The record is tried again as you type."}</p>
      <div class="bar">
        <Action run={keep} disabled={busy || !!error}>Save as test</Action>
        <Action run={replay} disabled={busy || !passes} class={passes ? "primary" : ""}>Replay dead letters</Action>
      </div>
    </Notice>
  );
}
