// Gives opencode the commands of the Claude Code plugin, as /kapell-NAME, and kapell's MCP tools.

import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";

const FOLDER = new URL("../commands/", import.meta.url);

// opencode runs each !`command` that it finds in a template, after putting the person's text there.
// A word at a position that no text reaches keeps their text out until that is over.
const NO_TEXT = "$999999999";

function command(file) {
  const source = readFileSync(new URL(file, FOLDER), "utf8");
  const [, fields, body] = source.match(/^---\n(.*?)\n---\n(.*)$/s);
  return {
    description: fields.match(/^description: (.*)$/m)[1],
    template: body.replaceAll("/kapell:", "/kapell-").replace("$ARGUMENTS", "") + NO_TEXT,
  };
}

export const Kapell = async ({ directory }) => {
  const commands = Object.fromEntries(
    readdirSync(FOLDER).map((file) => [`kapell-${file.replace(/\.md$/, "")}`, command(file)]),
  );
  return {
    config: async (config) => {
      config.command = { ...commands, ...config.command };
      config.mcp = { kapell: { type: "local", command: ["kapell", "mcp"] }, ...config.mcp };
    },
    "command.execute.before": async (input, output) => {
      if (input.command in commands && input.arguments) {
        output.parts.push({ type: "text", text: input.arguments });
      }
    },
    // A plugin cannot make opencode ask, so what needs the person's yes is left for them to run.
    "shell.env": async (_, output) => {
      output.env.KAPELL_ASK_FIRST = "1";
    },
    "tool.execute.before": async ({ tool }, { args }) => {
      if (tool !== "bash" || !/kapell/i.test(args.command)) return;
      const event = { hook_event_name: "PreToolUse", cwd: directory, tool_name: "Bash", tool_input: args };
      const answer = execFileSync("kapell", ["hook"], { input: JSON.stringify(event), encoding: "utf8" });
      if (answer) {
        const reason = JSON.parse(answer).hookSpecificOutput.permissionDecisionReason;
        throw new Error(`${reason} Run it in your own terminal: ${args.command}`);
      }
    },
  };
};
