// A dialogue of a test set, with the model's translations beside the references.

import { chip, empty, getResult, h, pager, section, table, toHere } from "./parts.js";

export async function dialogue(job, tests, here) {
  const { stage, corpus, label } = tests.find((test) => test.label === here.test) ?? tests[0];
  const number = Number(here.dialogue ?? 1);
  const found = await getResult(job, "dialogue", { stage, corpus, number });
  if (found instanceof Error) return section("Translations", null, empty(found.message));

  const choices = tests.map((test) =>
    chip(toHere({ test: test.label, dialogue: 1, turns: 1 }), test.label === label, test.label),
  );
  const pages = pager(number, found.dialogues, (dialogue) => toHere({ dialogue }));
  const rows = found.turns.map((turn) => row(turn, found.languages));
  return section(
    ["Translations", h("bdi", { class: "quiet dialogue-id" }, `dialogue ${found.id}`)],
    h("div", { class: "chips" }, tests.length > 1 && choices, pages),
    h("div", { class: "dialogue" }, table(["Speaker", "Written", "Model", "Reference"], rows)),
  );
}

function row({ speaker, language, source, translation, reference }, languages) {
  const who = h("bdi", { class: "quiet" }, speaker ?? language);
  if (translation !== null) {
    const model = reference ? marked(translation, reference) : translation;
    return [who, ...[source, model, reference].map((text) => h("bdi", {}, text))];
  }
  // The other party wrote in the target language, so its translation is on the source side.
  const why = `Written in ${languages.target} already, so this test does not translate it.`;
  const quiet = (text) => h("bdi", { class: "quiet" }, text);
  return [who, quiet(reference), h("i", { class: "quiet" }, why), quiet(source || "–")];
}

const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });

/** Marks the words that the reference lacks. */
function marked(text, reference) {
  const known = new Set([...segmenter.segment(reference)].map((part) => part.segment));
  return [...segmenter.segment(text)].map(({ segment, isWordLike }) =>
    isWordLike && !known.has(segment) ? h("mark", {}, segment) : segment,
  );
}
