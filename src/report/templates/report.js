// Filters the ledger. Without this script the form stays hidden, and every change is shown.
(() => {
  const form = document.getElementById("filters");
  if (!form) return;
  const fields = form.elements;
  const textOf = (element) => element.textContent.toLowerCase();
  const entries = [...document.querySelectorAll(".entry")].map((element) => ({
    element,
    text: textOf(element.querySelector("header")),
    instances: [...element.querySelectorAll(".instance")].map((element) => ({
      element,
      text: textOf(element),
      actions: element.dataset.actions.split(" "),
    })),
  }));

  function filter() {
    const words = fields.text.value.toLowerCase().split(/\s+/).filter(Boolean);
    const [actor, action] = [fields.actor.value, fields.kind.value];
    for (const entry of entries) {
      const wanted = words.filter((word) => !entry.text.includes(word));
      for (const { element, text, actions } of entry.instances) {
        element.hidden = !(wanted.every((word) => text.includes(word)) && (action === "*" || actions.includes(action)));
      }
      const fits = (action === "*" && !wanted.length) || entry.instances.some(({ element }) => !element.hidden);
      entry.element.hidden = !(fits && (actor === "*" || actor === entry.element.dataset.actor));
    }
    const shown = entries.filter(({ element }) => !element.hidden).length;
    fields.count.value = `${shown} of ${entries.length} shown`;
    form.classList.toggle("active", words.length > 0 || actor !== "*" || action !== "*");
  }

  form.addEventListener("input", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  // A link must not lead to an entry that a filter hides.
  document.addEventListener("click", (event) => {
    if (!event.target.closest("a[href^='#version-']")) return;
    form.reset();
    filter();
  });
  form.hidden = false;
  filter();
})();
