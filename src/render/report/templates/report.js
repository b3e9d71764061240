// Filters the list of changes, and keeps the reader's place in the browser's history. Without this script the form stays
// hidden, and every change is shown.

// Brings the form to life. `onChange` is called when the reader has changed a filter.
function startFilters(form, onChange) {
  const fields = form.elements;
  const results = document.getElementById("results");
  const NO_FILTERS = { text: "", actor: "", kind: "", doubtful: false };
  // A replacement deletes the old object, so whoever looks for deletions must see it.
  const DELETIONS = ["delete", "replace"];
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
    instances: [...element.querySelectorAll("[data-actions]")].map((element) => ({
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
    const wanted = action === "delete" ? DELETIONS : [action];
    let matches = !action && missing.length === 0;
    for (const instance of entry.instances) {
      const hasAction = !action || wanted.some((one) => instance.actions.includes(one));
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
    measureBar();
  }

  // The style sheet keeps a link's target clear of the bar, whose height depends on how its controls wrap.
  function measureBar() {
    results.style.setProperty("--bar", `${form.offsetHeight}px`);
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

  // A shorter list would leave the reader in whatever follows it, so the view goes to the list's start.
  function changeFilters(filters) {
    const wasInList = results.getBoundingClientRect().top < form.getBoundingClientRect().bottom - 1;
    setFilters(filters);
    if (wasInList) scrollBy(0, results.getBoundingClientRect().top - form.offsetHeight);
    onChange();
  }

  // Clears the filters if they hide the entry that a link leads to, or any part of it. Returns the entry if they did.
  function reveal(hash) {
    const target = document.getElementById(hash.slice(1));
    if (!target?.matches(".entry")) return null;
    if (!target.hidden && !target.querySelector("[hidden]")) return null;
    setFilters(NO_FILTERS);
    return target;
  }

  document.getElementById("ledger").addEventListener("input", () => changeFilters(readFilters()));
  fields.clear.addEventListener("click", () => changeFilters(NO_FILTERS));
  form.addEventListener("submit", (event) => event.preventDefault());
  addEventListener("resize", measureBar);

  // A browser takes a link under the filter bar to be in view, and does not scroll to it.
  results.addEventListener("focusin", (event) => {
    const covered = form.offsetHeight - event.target.getBoundingClientRect().top;
    if (covered > 0) scrollBy(0, -covered - 8);
  });

  form.hidden = false;
  setFilters(NO_FILTERS);
  return { read: readFilters, set: setFilters, reveal };
}

// The same for the table of applies.
function startApplyFilters(form, onChange) {
  const fields = form.elements;
  const rows = [...document.querySelectorAll("#applies [data-approval]")];
  const read = () => ({ text: fields.text.value, approval: fields.approval.value });

  function set(filters) {
    fields.text.value = filters.text;
    fields.approval.value = filters.approval;
    const words = filters.text.toLowerCase().split(/\s+/).filter(Boolean);
    for (const row of rows) {
      const isException = filters.approval === "exceptions" && row.dataset.standing !== "resolved";
      const hasApproval = !filters.approval || isException || filters.approval === row.dataset.approval;
      const text = row.textContent.toLowerCase();
      row.hidden = !(hasApproval && words.every((word) => text.includes(word)));
    }
    fields.count.value = `Showing ${rows.filter((row) => !row.hidden).length} of the ${rows.length} listed.`;
  }

  form.addEventListener("input", () => {
    set(read());
    onChange();
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  form.hidden = false;
  set(read());
  return { read, set };
}

// Each entry of the browser's history keeps a place in `history.state`: the filters, how far the page is scrolled, and what
// has the keyboard's focus. Back, Forward and Reload return to it.
//
// A browser does not do that well by itself. It may go to the heading that the address names, it drops the focus, and it
// knows nothing of the filters, which change the page's length. The form has `autocomplete="off"`, since a browser that
// restores the controls does so later, and tells no script.
function keepPlaces() {
  // Browsers limit how often a page may write to the history, so a scroll is saved only when it has rested this long.
  const REST_MILLISECONDS = 150;
  const controls = [...document.querySelectorAll("a[href], input, select, button, summary")];
  const form = document.getElementById("filters");
  // A page with no list of changes has no filters.
  const filters = form ? startFilters(form, remember) : null;
  const applyForm = document.getElementById("apply-filters");
  const applies = applyForm ? startApplyFilters(applyForm, remember) : null;
  let timer;

  function remember(focused = document.activeElement) {
    clearTimeout(timer);
    const place = { filters: filters?.read(), applies: applies?.read(), scroll: scrollY, focus: controls.indexOf(focused) };
    history.replaceState(place, "");
  }

  function rememberSoon() {
    clearTimeout(timer);
    timer = setTimeout(() => remember(), REST_MILLISECONDS);
  }

  function returnTo(place) {
    clearTimeout(timer);
    if (place.filters) filters?.set(place.filters);
    if (place.applies) applies?.set(place.applies);
    // The browser makes its own move after the event that brought us here.
    requestAnimationFrame(() => {
      returnFocus(controls[place.focus]);
      scrollTo(0, place.scroll);
    });
  }

  // If no control had the focus, the Tab key goes on from the address's target, as it does after a link.
  function returnFocus(control) {
    if (control) {
      control.focus({ preventScroll: true });
      return;
    }
    const start = document.querySelector(":target") ?? document.body;
    start.tabIndex = -1;
    start.focus({ preventScroll: true });
    start.blur();
    start.removeAttribute("tabindex");
  }

  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href]");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    remember(link);
    const href = link.getAttribute("href");
    if (!href.startsWith("#")) return;
    event.preventDefault();
    // A link to the address that the page has already would otherwise overwrite the place that was just saved.
    if (href === location.hash) history.pushState(null, "");
    filters?.reveal(href);
    location.assign(href);
    remember();
  });

  addEventListener("popstate", () => {
    if (history.state) {
      returnTo(history.state);
    } else {
      filters?.reveal(location.hash)?.scrollIntoView();
      rememberSoon();
    }
  });

  addEventListener("scroll", rememberSoon);
  addEventListener("focusin", rememberSoon);

  const saved = history.state;
  if (saved) {
    returnTo(saved);
    // Firefox drops the focus once more when the page has loaded.
    addEventListener("load", () => returnTo(saved));
  }
}

keepPlaces();
