/* The functions that tables refer to by number, and how their names are shown. */

const FUNCTIONS = (PARTS.names?.records(PARTS.names.events[0]) ?? []).map((record) => ({
  number: record.row,
  name: record.name,
  short: PARTS.names.column("name").short(record.row),
  file: record.file ?? "",
  isInlined: record.kind === "inlined",
  isUnnamed: record.kind === "unnamed",
  isInKernel: record.in_kernel === 1,
}));

/* The name is there for the reader, and for a page that was made again with other numbers. */
function addressOf(code, { at = "", line = "" } = {}) {
  return {
    function: code?.short ?? "",
    number: code?.number ?? "",
    at: at ?? "",
    line: line ?? "",
  };
}

function chosenFunction() {
  const isNamed = (code) => code && [code.short, code.name].includes(address.get("function"));
  return [FUNCTIONS[address.get("number")]].find(isNamed) ?? FUNCTIONS.find(isNamed);
}

function inlinedMark(code) {
  return code.isInlined ? " (inlined)" : "";
}

function functionLink(code, place) {
  const made = link(
    addressOf(code, place),
    code.short,
    code.isInlined && element("span.faint", {}, inlinedMark(code)),
  );
  made.title = `${code.name}${code.file ? ` in ${code.file}` : ""}`;
  return made;
}

/* The brackets in an operator's name open and close nothing. */
const NAME_TOKENS = /operator(\(\)|<=>|<<=?|>>=?|[<>]=?|->) ?|->|\)( const)?|\w+|./g;

/* Brackets that follow no name, as in <lambda>, are a name themselves and stay. */
function withoutArguments(name) {
  let [plain, depth, isAfterName] = ["", 0, false];
  for (const [token] of name.matchAll(NAME_TOKENS)) {
    if ("<(".includes(token) && (depth || isAfterName)) depth++;
    else if (depth) depth -= ">)".includes(token[0]);
    else [plain, isAfterName] = [plain + token, /^\w/.test(token)];
  }
  return depth ? name : plain.trimEnd();
}

/* A name ends with what matters most, so arguments go first, and then the outer scopes. */
function fitted(name, room) {
  if (name.length <= room) return name;
  const scopes = withoutArguments(name).split("::");
  while (scopes.length > 1 && scopes.join("::").length > room) scopes.shift();
  return scopes.join("::");
}

/* For each of some whole names that read alike once shortened: the words where it differs. */
function differences(names) {
  let same = names[0].length;
  for (const name of names) {
    let i = 0;
    while (i < same && name[i] === names[0][i]) i++;
    same = i;
  }
  const from = same - names[0].slice(Math.max(same - 16, 0), same).match(/\w*\W?\w*$/)[0].length;
  return new Map(names.map((name) => [name, ` ..${name.slice(from, same + 12)}..`]));
}

const COLLATOR = new Intl.Collator("en", { numeric: true });

/* Lines go by their numbers, and instructions by their offsets. */
function compareNames(a, b) {
  const [left, right] = [a, b].map(
    (name) => name.match(/^(.*)\+(0x[0-9a-f]+)$/)?.slice(1) ?? [name, 0],
  );
  return COLLATOR.compare(left[0], right[0]) || Number(left[1]) - Number(right[1]);
}
