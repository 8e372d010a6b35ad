// Runs the TextMate grammar in the engine that VS Code uses.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { createOnigScanner, createOnigString, loadWASM } from "vscode-oniguruma";
import { type IGrammar, INITIAL, parseRawGrammar, Registry } from "vscode-textmate";

const file = join(__dirname, "../shimmer.tmLanguage.json");
const grammar: Promise<IGrammar | null> = new Registry({
  onigLib: loadWASM(readFileSync(require.resolve("vscode-oniguruma/release/onig.wasm"))).then(() => ({
    createOnigScanner,
    createOnigString,
  })),
  loadGrammar: async () => parseRawGrammar(readFileSync(file, "utf8"), file),
}).loadGrammar("source.shimmer");

/** Each piece of a line with its innermost scope. No construct may be left open at the line's end. */
async function pieces(line: string): Promise<[string, string][]> {
  const result = (await grammar)?.tokenizeLine(line, INITIAL);
  assert.equal(result?.ruleStack.depth, 1, line);
  return result.tokens.map((token) => [line.slice(token.startIndex, token.endIndex), token.scopes.at(-1) ?? ""]);
}

test("each piece gets its scope", async () => {
  const cases: [line: string, piece: string, scope: string][] = [
    ["/// Fits.", "/// Fits.", "comment.line.documentation"],
    ['x := 1 # "a', '# "a', "comment.line.number-sign"],
    ["||| fit |||", "fit", "entity.name.namespace"],
    ["⭐ y := 1", "⭐", "storage.modifier"],
    ["∀ x ∈ xs {PARALLEL}: y", "PARALLEL", "storage.modifier"],
    ["for format in 0..<n", "format", "variable.other"],
    ["for format in 0..<n", "..<", "keyword.operator.range"],
    ["y := 1..n", "..", "invalid.illegal"],
    ["y := 1_000.5e-3x²", "1_000.5e-3", "constant.numeric"],
    ["y := 5μs", "5μs", "constant.numeric"],
    ["y := x₀′ⁿ", "x₀′", "variable.other"],
    ["y := Aᵀ", "ᵀ", "keyword.operator"],
    ["y := Σx", "Σ", "keyword.other.calculus"],
    ["y := \\int \\Deltat dt from 0 to 1", "\\int", "keyword.other.calculus"],
    ["y := \\int \\Deltat dt from 0 to 1", "\\Deltat", "variable.other"],
    ["y := \\int \\Deltat dt from 0 to 1", "from", "keyword.operator.word"],
    ["y := \\summ x", "\\summ", "invalid.illegal"],
    ["y := where(a, b, c)", "where", "entity.name.function"],
    ["y := r.if", "if", "variable.other.property"],
    ["x: f32[n] := z", "f32", "support.type"],
    ['PRINT "a // {x:.3f} {{"', "a // ", "string.quoted"],
    ['PRINT "a // {x:.3f} {{"', ":.3f", "storage.type.format"],
    ['PRINT "a // {x:.3f} {{"', "{{", "constant.character.escape"],
    ['PRINT "{ {a: 1}.a + r["b"] } c"', " c", "string.quoted"],
    ['PRINT "never {closed', "closed", "variable.other"],
  ];
  for (const [line, piece, scope] of cases) {
    const found = await pieces(line);
    assert.ok(
      found.some(([text, own]) => text === piece && own.startsWith(scope)),
      `${piece} is not ${scope} in ${JSON.stringify(found)}`,
    );
  }
});

test("all but the punctuation of the examples, the benchmarks and the standard library has a scope", async () => {
  const folders = ["examples", "benches", "std"].map((folder) => join(__dirname, "../../..", folder));
  const paths = folders.flatMap((folder) =>
    readdirSync(folder, { recursive: true, encoding: "utf8" }).map((name) => join(folder, name)),
  );
  const programs = paths.filter((path) => path.endsWith(".shm"));
  assert.ok(programs.length > 20);
  for (const line of programs.flatMap((path) => readFileSync(path, "utf8").split("\n"))) {
    for (const [text, scope] of await pieces(line)) {
      const isBare = scope === "source.shimmer" && /[^\s()[\]{},;:.]/.test(text);
      assert.ok(!isBare && !scope.startsWith("invalid"), `${text} is ${scope} in ${line}`);
    }
  }
});
