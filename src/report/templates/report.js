// Filters the list of changes. Without this script the form stays hidden, and every change is shown.
//
// Each entry of the browser's history keeps its own filters in `history.state`, so Back and Reload bring them back. The
// form has `autocomplete="off"`: a browser that restores the controls itself does so later, and tells no script.
(() => {
  const form = document.getElementById("filters");
  if (!form) return;
  const fields = form.elements;
  const results = document.getElementById("results");
  const NO_FILTERS = { text: "", actor: "", kind: "", doubtful: false };
  const DOUBTS = [
    ["no-writer", "version", "with an unknown writer"],
    ["after-gap", "version", "after a gap"],
    ["no-actor", "change", "with an unknown actor"],
  ];

  const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
  const textOf = (elements) => [...elements].map((element) => element.textContent).join(" ").toLowerCase();
  const entries = [...results.querySelectorAll(".entry")].map((element) => ({
    element,
    isVersion: !element.classList.contains("unrecorded"),
    actor: element.dataset.actor,
    doubt: element.dataset.doubt,
    text: `${textOf(element.querySelectorAll("header > :not(.links)"))} ${element.dataset.keys.toLowerCase()}`,
    instances: [...element.querySelectorAll(".instance")].map((element) => ({
      element,
      text: textOf([element]),
      actions: element.dataset.actions.split(" "),
    })),
  }));

  function readFilters() {
    return { text: fields.text.value, actor: fields.actor.value, kind: fields.kind.value, doubtful: fields.doubtful.checked };
  }

  function setFilters(filters) {
    fields.text.value = filters.text;
    fields.actor.value = filters.actor;
    fields.kind.value = filters.kind;
    fields.doubtful.checked = filters.doubtful;
    filter();
  }

  // Hides the entry's resources that do not match. Returns whether anything of the entry does.
  function matchChanges(entry, words, action) {
    const missing = words.filter((word) => !entry.text.includes(word));
    let matches = !action && missing.length === 0;
    for (const instance of entry.instances) {
      const hasAction = !action || instance.actions.includes(action);
      instance.element.hidden = !(hasAction && missing.every((word) => instance.text.includes(word)));
      if (!instance.element.hidden) matches = true;
    }
    return matches;
  }

  function filter() {
    const filters = readFilters();
    const words = filters.text.toLowerCase().split(/\s+/).filter(Boolean);
    const showsDoubtful = filters.doubtful || filters.actor === "unknown";
    // Those that match in all else, and that the chosen actor may have made.
    const doubtful = [];
    for (const entry of entries) {
      const matches = matchChanges(entry, words, filters.kind);
      const isByActor = !filters.actor || filters.actor === entry.actor;
      const isDoubtful = !isByActor && entry.doubt !== "";
      if (matches && isDoubtful) doubtful.push(entry);
      entry.element.hidden = !(matches && (isByActor || (isDoubtful && showsDoubtful)));
    }
    const isActive = Boolean(words.length || filters.actor || filters.kind);
    form.classList.toggle("active", isActive);
    document.getElementById("unsearched").hidden = !isActive;
    document.getElementById("no-match").hidden = entries.some((entry) => !entry.element.hidden);
    tellCount();
    tellDoubts(doubtful, filters.actor === "unknown");
  }

  function tellCount() {
    const share = (all, noun) => `${all.filter((entry) => !entry.element.hidden).length} of ${count(all.length, noun)}`;
    const versions = entries.filter((entry) => entry.isVersion);
    const others = entries.filter((entry) => !entry.isVersion);
    const rest = others.length ? ` and ${share(others, "other change")}` : "";
    fields.count.value = `Showing ${share(versions, "version")}${rest}.`;
  }

  function tellDoubts(doubtful, isUnknownChosen) {
    const parts = [];
    for (const [doubt, noun, reason] of DOUBTS) {
      const number = doubtful.filter((entry) => entry.doubt === doubt).length;
      if (number) parts.push(`${count(number, noun)} ${reason}`);
    }
    const list = new Intl.ListFormat("en").format(parts);
    const note = document.getElementById("doubts");
    note.hidden = parts.length === 0;
    note.querySelector("label").hidden = isUnknownChosen;
    note.querySelector("span").textContent = isUnknownChosen
      ? `This list has ${list}.`
      : `These may also be by this actor: ${list}.`;
  }

  function remember() {
    history.replaceState({ filters: readFilters(), scroll: scrollY }, "");
  }

  // A shorter list would leave the reader in whatever follows it, so the view goes to the list's start.
  function changeFilters(filters) {
    const wasInList = results.getBoundingClientRect().top < form.getBoundingClientRect().bottom - 1;
    setFilters(filters);
    if (wasInList) scrollBy(0, results.getBoundingClientRect().top - form.offsetHeight);
    remember();
  }

  // Clears the filters if they hide what a link leads to, and returns that element if they did.
  function reveal(hash) {
    const target = document.getElementById(hash.slice(1));
    if (!target?.closest(".entry[hidden]")) return null;
    setFilters(NO_FILTERS);
    return target;
  }

  document.getElementById("ledger").addEventListener("input", () => changeFilters(readFilters()));
  fields.clear.addEventListener("click", () => changeFilters(NO_FILTERS));
  form.addEventListener("submit", (event) => event.preventDefault());

  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    const hash = link.getAttribute("href");
    remember();
    reveal(hash);
    location.assign(hash);
    remember();
  });

  addEventListener("popstate", () => {
    const saved = history.state;
    if (!saved) {
      reveal(location.hash)?.scrollIntoView();
      remember();
    } else if (JSON.stringify(saved.filters) !== JSON.stringify(readFilters())) {
      setFilters(saved.filters);
      // The browser may have restored the position while the list had another length.
      scrollTo(0, saved.scroll);
    }
  });

  // A browser takes a link under the filter bar to be in view, and does not scroll to it.
  results.addEventListener("focusin", (event) => {
    const covered = form.offsetHeight - event.target.getBoundingClientRect().top;
    if (covered > 0) scrollBy(0, -covered - 8);
  });

  form.hidden = false;
  setFilters(history.state?.filters ?? NO_FILTERS);
})();
