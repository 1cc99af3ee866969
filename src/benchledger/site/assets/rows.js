// Filters and pages a round's trial rows. A page opened from a disk cannot fetch them all, so it
// searches the sample that it holds.
document$.subscribe(() => {
  const PAGE = 60;
  const finder = document.querySelector(".bl-finder");
  if (!finder) return;
  const input = finder.querySelector("input");
  const status = finder.querySelector("output");
  const [previous, next] = finder.querySelectorAll("button");
  const table = document.querySelector(".bl-trials");
  const heads = [...table.tHead.rows[0].cells];
  const columns = heads.map((cell) => cell.textContent);
  const scores = JSON.parse(finder.dataset.numbers);
  const sample = [...table.tBodies[0].rows];
  const sampled = sample.map((row) => [...row.cells].map((cell) => cell.textContent));

  const parse = (csv) => {
    const rows = [[]];
    for (const [, quoted, bare, end] of csv.matchAll(/(?:"((?:[^"]|"")*)"|([^,\n]*))([,\n])/g)) {
      // The download guards against spreadsheet formulas with a leading apostrophe.
      rows.at(-1).push((quoted?.replaceAll('""', '"') ?? bare).replace(/^'(?=[=+\-@\t\r])/, ""));
      if (end === "\n") rows.push([]);
    }
    return rows.slice(0, -1);
  };

  const download = async () => {
    if (location.protocol === "file:") return null;
    const response = await fetch(finder.dataset.source).catch(() => null);
    if (!response?.ok) return null;
    const [header, ...rows] = parse(await response.text());
    // The file has one run after another. An item's rows are easier to compare side by side.
    const item = header.indexOf("item");
    const { compare } = new Intl.Collator("en", { numeric: true });
    return { header, rows: rows.sort((a, b) => compare(a[item], b[item])) };
  };

  // `arm=new arm=old kind="two words" ms>20`: the values of one column after `=` are alternatives.
  const OPERATOR = /!=|<=|>=|=|<|>/;
  const QUOTED = /"(?:[^"\\]|\\.)*"/.source;
  const TERM = new RegExp(
    `(${QUOTED}|[^\\s=!<>"]+)\\s*(${OPERATOR.source})\\s*(${QUOTED}|[^\\s"]*)(?:\\s+|$)`,
    "gy",
  );
  const COMPARISONS = {
    "<": (a, b) => a < b,
    "<=": (a, b) => a <= b,
    ">": (a, b) => a > b,
    ">=": (a, b) => a >= b,
  };
  const unquoted = (text) => {
    try {
      return text.startsWith('"') ? JSON.parse(text) : text;
    } catch {
      return text;
    }
  };
  const numberIn = (text) => (text === "" ? NaN : Number(text.replaceAll(",", "")));
  const someOf = (names) => names.slice(0, 12).join(", ") + (names.length > 12 ? ", …" : "");

  // Reads the query as several terms, or else as one whose value has spaces or quotes.
  const termsOf = (query) => {
    const found = [...query.matchAll(TERM)];
    if (found.map(([text]) => text).join("") === query) {
      return found.map(([, column, operator, value]) => [unquoted(column), operator, unquoted(value)]);
    }
    const { index, 0: operator } = query.match(OPERATOR) ?? {};
    if (!operator) return [];
    return [[query.slice(0, index).trim(), operator, query.slice(index + operator.length).trim()]];
  };

  const flawOf = ([column, operator, value], header) => {
    if (!header.includes(column)) return `There is no column “${column}”. There are ${someOf(header)}.`;
    const isNumeric = scores.includes(column) && !Number.isNaN(numberIn(value));
    if (operator in COMPARISONS && !isNumeric) {
      return `“${operator}” needs a number, and one of the columns ${someOf(scores)}.`;
    }
    return null;
  };

  const passes = (row, header, [column, operator, value]) => {
    const cell = row[header.indexOf(column)];
    if (operator in COMPARISONS) return COMPARISONS[operator](numberIn(cell), numberIn(value));
    // A score of 0 is written 0.0, but the item 1 is not the item 01.
    const isEqual = cell === value || (scores.includes(column) && numberIn(cell) === numberIn(value));
    return isEqual !== (operator === "!=");
  };

  // Returns the matching rows. Where there are none, `why` may say what is wrong with the query.
  const matching = (query, { header, rows }) => {
    const terms = termsOf(query);
    const why = terms.map((term) => flawOf(term, header)).find(Boolean);
    if (why || !terms.length) {
      const text = query.toLowerCase();
      return { why, found: rows.filter((row) => row.some((cell) => cell.toLowerCase().includes(text))) };
    }
    const isEquality = ([, operator]) => operator === "=";
    const groups = terms.map((term) =>
      isEquality(term) ? terms.filter((other) => isEquality(other) && other[0] === term[0]) : [term],
    );
    const found = rows.filter((row) => groups.every((any) => any.some((t) => passes(row, header, t))));
    const absent = terms.find((term) => isEquality(term) && !rows.some((row) => passes(row, header, term)));
    if (!absent) return { found };
    const values = [...new Set(rows.map((row) => row[header.indexOf(absent[0])]))].filter(Boolean);
    const hint = /\s/.test(absent[2]) ? " Separate terms by spaces alone, and quote a value that has one." : "";
    return { found, why: `No ${absent[0]} is “${absent[2]}”. Its values are ${someOf(values)}.${hint}` };
  };

  const element = (cells, header) => {
    const row = document.createElement("tr");
    heads.forEach(({ className, textContent: column }) => {
      const textContent = cells[header.indexOf(column)] || (className === "bl-n" ? "unmeasured" : "");
      Object.assign(row.insertCell(), { className, textContent });
    });
    return row;
  };

  // With no query, page 0 is the sample and all the rows follow it.
  let downloaded;
  let page = 0;
  const show = async () => {
    const all = input.value || page ? await (downloaded ??= download()) : null;
    const query = input.value.trim();
    const source = all ?? { header: columns, rows: sampled };
    const { found, why } = matching(query, source);
    const isSample = !query && !page;
    const start = (query ? page : page - 1) * PAGE;
    const shown = isSample ? sample : found.slice(start, start + PAGE).map((row) => element(row, source.header));
    table.tBodies[0].replaceChildren(...shown);
    table.closest(".bl-scroll").scrollTop = 0;

    const count = (n) => n.toLocaleString("en");
    const among = all ? `all ${count(all.rows.length)} rows` : "the rows on this page";
    const range = found.length > PAGE ? `; showing ${count(start + 1)} to ${count(start + shown.length)}` : "";
    const said = `${query ? `${count(found.length)} found among ` : ""}${among}${range}`;
    status.value = isSample ? "" : !found.length && why ? why : said;
    const hasMore = isSample
      ? location.protocol !== "file:" && Number(finder.dataset.count) > sample.length
      : start + PAGE < found.length;
    previous.disabled = !page;
    next.disabled = !hasMore;
    previous.parentElement.hidden = !page && !hasMore;
  };

  for (const button of [previous, next]) {
    button.addEventListener("click", () => ((page += Number(button.value)), show()));
  }
  input.addEventListener("input", () => ((page = 0), show()));
  input.value = new URLSearchParams(location.search).get("rows") ?? input.value;
  finder.hidden = false;
  show();
});
