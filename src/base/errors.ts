/**
 * A fault that a person or a model can mend. The message names the cause and the fix, and is shown as it is:
 * no stack trace at the command line, a private answer in Discord, an error result for a tool call.
 */
export class Refusal extends Error {
  override name = 'Refusal';
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The message of the innermost cause: `fetch` itself says only "fetch failed". */
export function reasonOf(error: unknown): string {
  if (error instanceof AggregateError) return reasonOf(error.errors[0]);
  return (error instanceof Error && error.cause ? reasonOf(error.cause) : '') || messageOf(error);
}
