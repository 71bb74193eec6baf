// A dialogue of a test set, with the model's translations beside the references.

import { chip, empty, get, h, pager, section, table, toHere } from "./parts.js";

// Translations never change, and a refresh should not have the test set read again.
let last = {};

export async function dialogue(job, tests, here) {
  const { stage, corpus, label } = tests.find((test) => test.label === here.test) ?? tests[0];
  const number = Number(here.dialogue ?? 1);
  const key = JSON.stringify([job, label, number]);
  if (last.key !== key || last.found instanceof Error) {
    const asking = get(`jobs/${job}/dialogue`, { stage, corpus, number });
    last = { key, found: await asking.catch((error) => error) };
  }
  const { found } = last;
  if (found instanceof Error) return section("Translations", null, empty(found.message));

  const choices = tests.map((test) =>
    chip(toHere({ test: test.label, dialogue: 1, turns: 1 }), test.label === label, test.label),
  );
  const pages = pager(number, found.dialogues, (dialogue) => toHere({ dialogue }));
  const turns = table(["Speaker", "Source", "Model", "Reference"], found.turns.map(row));
  return section(
    "Translations",
    h("div", { class: "chips" }, tests.length > 1 && choices, pages),
    h("div", { class: "dialogue" }, turns),
  );
}

function row({ speaker, language, source, translation, reference }) {
  const who = h("bdi", { class: "quiet" }, speaker ?? language);
  // The other party's turn is only context.
  if (translation === null) {
    return [who, ...[source, "", reference].map((text) => h("bdi", { class: "quiet" }, text))];
  }
  const model = reference ? marked(translation, reference) : translation;
  return [who, ...[source, model, reference].map((text) => h("bdi", {}, text))];
}

const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });

/** Marks the words that the reference lacks. */
function marked(text, reference) {
  const known = new Set([...segmenter.segment(reference)].map((part) => part.segment));
  return [...segmenter.segment(text)].map(({ segment, isWordLike }) =>
    isWordLike && !known.has(segment) ? h("mark", {}, segment) : segment,
  );
}
