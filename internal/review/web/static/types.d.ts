// The answers of the server, which routes.go lists. A path is base64, and only goes back to the server.

type Verdict = "" | "accepted" | "rejected" | "discarded" | "mixed";

/** By turns a class of the style sheet and a text, with newlines between them. */
type Line = string;

/** Which root of which overlay a request is about, and the checkpoint that diffs compare with, or 0. */
interface Scope { overlay: string; root: string; since: number }

interface Failure { code: string; error: string; hint: string; details: string[] }

interface Row {
  path: string; stamp: string; name: string; kind: "file" | "folder" | "git" | "reverted";
  change?: string; type?: string; from?: string; verdict: Verdict; hunks?: Verdict[];
  held?: string; why?: string; conflict?: string; lines?: string[];
}

/** Some lines of a file. With line 0, it is the whole file. */
interface Place { line: number; endLine: number; old: boolean }

interface Thread extends Place {
  id: number; path: string; name: string; lost: boolean; new: boolean; lines: string[];
  said: { by: string; text: string; time: string }[];
}

interface Round { number: number; time: string; checkpoint: number; finished: boolean }

interface Sheet {
  tag: string; revision: string; rows: Row[]; threads: Thread[]; rounds: Round[]; last: Round | null;
  commits: number; roots: string[]; notices: string[];
}

interface Hunk { header: string; old: number; new: number; signs: string; lines: Line[] }

interface FileDiff {
  name: string; stale: boolean; notes: string[]; hunks: Hunk[]; divisible: boolean; length: number; pictures?: string[];
}

interface Side { note: string; picture: string; lines: Line[]; changed: number[] }

interface Count { path: string; added: number; removed: number }

interface Checkpoint { id: number; label: string; automatic: boolean; time: string; by_agent?: boolean }

interface Summary {
  seal: string; ready: boolean; failure: Failure | null; landing: string[]; dropping: string[]; staying: number; notes: string[];
}

interface Glance {
  name: string; state: string; error: string; files: number; added: number; removed: number; commits: number; conflicts: number;
  command: { command: string; activity: string; started_at: string; exit_code?: number; error?: string } | null;
  output: string; ports: { inside: number; host: number }[];
  approvals: { id: number; text: string }[]; denied: number; denials: string[];
}

interface Answers {
  session: { token: string };
  overview: { workspace: string; overlays: Glance[] };
  approve: null;
  review: Sheet;
  counts: Count[];
  files: FileDiff[];
  context: Line[];
  sides: { stamp: string; sides: Side[]; marked: string | null; crlf: boolean };
  commits: { id: string; message: string; byline: string; files: FileDiff[] }[];
  decide: number;
  comment: null;
  close: null;
  settle: string;
  plan: Summary;
  land: string;
  discard: string;
  undo: string;
  checkpoints: Checkpoint[];
  checkpoint: Checkpoint;
  restore: string;
}

type Child = Node | string | false | null | undefined;
