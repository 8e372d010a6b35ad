import { commands, type ExtensionContext, window, workspace } from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

let client: LanguageClient | undefined;
// Restarts wait for each other, so that there is never a second server.
let restarts: Promise<void> = Promise.resolve();

export function activate(context: ExtensionContext): Promise<void> {
  context.subscriptions.push(
    commands.registerCommand("shimmer.restart", restart),
    workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("shimmer") && restart()),
  );
  return restart();
}

export async function deactivate(): Promise<void> {
  const old = client;
  client = undefined;
  // One that never started, or has died, cannot be stopped.
  await old?.dispose().catch(() => undefined);
}

function restart(): Promise<void> {
  restarts = restarts.then(deactivate).then(start);
  return restarts;
}

async function start(): Promise<void> {
  const settings = workspace.getConfiguration("shimmer");
  const command = settings.get<string>("path") || "shimmer";
  client = new LanguageClient(
    "shimmer",
    "Shimmer",
    { command, args: ["lsp"] },
    {
      documentSelector: ["file", "untitled"].map((scheme) => ({ scheme, language: "shimmer" })),
      initializationOptions: { style: settings.get<string>("style") },
    },
  );
  try {
    await client.start();
  } catch {
    void window.showErrorMessage(`"${command} lsp" could not be started. Install Shimmer, or set shimmer.path.`);
  }
}
