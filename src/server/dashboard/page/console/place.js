// Where in a script an error is. The server tells which statement failed, and its message may tell more.

const WORD = /^(?:'(?:[^']|'')*'?|"(?:[^"]|"")*"?|[\p{L}\p{N}_$]+|[^])/u;
const WIDE =
  /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Hangul}\p{Emoji_Presentation}\uFF01-\uFF60]/u;

const widthOf = (character) => (/^\p{Cc}/u.test(character) ? 0 : WIDE.test(character) ? 2 : 1);
const startOfLine = (text, line) => text.split("\n", line - 1).reduce((start, one) => start + one.length + 1, 0);

/** The index of what follows `bytes` of UTF-8 after `start`. */
const afterBytes = (text, start, bytes) =>
  start + new TextEncoder().encodeInto(text.slice(start), new Uint8Array(bytes)).read;

/** The server counts columns in bytes. */
const indexOf = (text, line, column) => afterBytes(text, startOfLine(text, line), column - 1);

/** DuckDB quotes a part of the statement's line, with a caret under the place as a terminal would draw it. */
function caretIn(statement, message) {
  const [, label, line, quoted, indent] = /\n(LINE (\d+): )(.*)\n( *)\^\s*$/.exec(message) ?? [];
  if (!label) return null;
  const excerpt = quoted.replace(/^\.\.\.|\.\.\.$/g, "");
  const found = statement
    .replaceAll("`", '"')
    .indexOf(excerpt.replaceAll("`", '"'), startOfLine(statement, Number(line)));
  if (found < 0) return null;
  let [index, width] = [found, indent.length - label.length - (quoted.startsWith("...") ? 3 : 0)];
  for (const { segment } of new Intl.Segmenter().segment(excerpt)) {
    if (width <= 0 && widthOf(segment) > 0) break;
    width -= widthOf(segment);
    index += segment.length;
  }
  return index;
}

/** The `begin` and `end` of the word at fault, or else of its statement, and its `line` and `column`. Or null. */
export function placeOf(script, { statement, message }) {
  if (!statement) return null;
  const start = indexOf(script, statement.line, statement.column);
  const text = script.slice(start, afterBytes(script, start, statement.bytes)).trimEnd();
  const [, line, column] = /^syntax error at line (\d+), column (\d+)/.exec(message) ?? [];
  const within = line ? indexOf(script, Number(line), Number(column)) - start : caretIn(text, message);
  const begin = start + Math.min(within ?? 0, text.length);
  const end = begin + (within === null ? text : (WORD.exec(text.slice(within))?.[0] ?? "")).length;
  const before = script.slice(0, begin).split("\n");
  return { begin, end, line: before.length, column: [...before.at(-1)].length + 1 };
}
