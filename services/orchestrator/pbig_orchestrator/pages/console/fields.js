// The fields of a study's form. Each has its `path` in the spec, and a `kind`, by default a line of text.
//
// `when` says whether a field applies, and `options` lists a menu's values and labels. Both get the form's `values`,
// the chosen `mode`, and what the server offers: `modes`, `strategies`, `judges`, `languages`, `models` and `studies`.

const MODES = {
  viewed: "The target stays on screen",
  "semi-viewed": "The target is shown once",
  free: "No target: a picture in mind",
  shared: "People search together",
  "line-up": "Judge another study’s results",
};
const OUTCOMES = {
  completed: "Completed",
  declined: "Declined",
  withdrawn: "Withdrawn",
  rejected: "Rejected",
  turned_away: "Turned away",
};
const AIDS = { undo: "Undo", estimate: "See the estimate", sliders: "Fine-tune it", stop: "Finish early" };

const plain = (names) => names.map((name) => [name, name]);
const modelNames = ({ models }) => plain(models.map(({ name }) => name));
const takes = (field) => (form) => form.mode.fields.includes(field);
const searches = ({ mode }) => mode.searches;
const hasTargets = takes("targets");
const generatesTargets = (form) => hasTargets(form) && form.values.pictures.length === 0;
const languageName = (tag) => new Intl.DisplayNames("en", { type: "language" }).of(tag);

export const ARM = [
  { path: "name", label: "Arm’s name", help: "Lower-case letters, digits, - and _." },
  {
    path: "model",
    label: "Arm’s model",
    kind: "menu",
    when: searches,
    options: (form) => [["", `The study’s (${form.values.model})`], ...modelNames(form)],
  },
  {
    path: "strategy",
    label: "Strategy",
    kind: "menu",
    when: searches,
    options: ({ strategies }) => plain(Object.keys(strategies)),
  },
  { path: "choices", label: "Pictures in a query", kind: "number", placeholder: ({ mode }) => mode.choices },
  ...[
    ...Object.entries(AIDS).map(([aid, label]) => ({ path: `aids.${aid}`, label, kind: "maybe" })),
    { path: "aids.upload", label: "Start from a picture of their own", kind: "tick" },
    { path: "parts", label: "Ask about parts of the pictures", kind: "tick", when: searches },
    { path: "interview", label: "Begin with questions in words", kind: "tick", when: ({ mode }) => mode.interviews },
    { path: "told_attributes", label: "Tell the search the target’s attributes", kind: "tick", when: generatesTargets },
    { path: "condition", label: "Fixed for this arm’s searches", kind: "condition", when: searches },
    { path: "settings", label: "Strategy’s settings", kind: "settings", when: searches },
  ].map((field) => ({ ...field, folded: true })),
];

export const SECTIONS = {
  "The study": [
    { path: "name", label: "Name", help: "Participants see it.", wide: true },
    {
      path: "mode",
      label: "Mode",
      kind: "menu",
      options: ({ modes }) => Object.keys(modes).map((name) => [name, MODES[name] ? `${name}: ${MODES[name]}` : name]),
    },
    { path: "model", label: "Model", kind: "menu", options: modelNames, help: "An arm can have another." },
    { path: "participants", label: "Places", kind: "number", help: "The number of participants, in all arms." },
    { path: "answers", label: "Answers from each", kind: "number", help: "Checks are included." },
    {
      path: "source",
      label: "Study to judge",
      kind: "menu",
      when: takes("source"),
      options: ({ studies }) => [["", "Choose one"], ...studies.map(({ id, name }) => [id, name])],
    },
  ],
  Arms: [{ path: "arms", label: "Arms", kind: "arms" }],
  Targets: [
    { path: "pictures", label: "Target pictures", kind: "pictures", when: takes("pictures") },
    {
      path: "targets",
      label: "Targets to generate",
      kind: "number",
      when: generatesTargets,
      help: "By default, one for each place in an arm, or one for a shared search.",
    },
    { path: "seed", label: "Seed", kind: "number", help: "Random by default. The same one gives the same targets." },
    {
      path: "judge",
      label: "Perceptual distance",
      kind: "menu",
      when: hasTargets,
      options: ({ judges }) => plain(judges),
      help: "It scores each result against its target.",
    },
    { path: "condition", label: "Fixed for all targets and searches", kind: "condition", when: searches },
  ],
  "The task": [
    { path: "practice", label: "Practice answers", kind: "number", when: takes("practice") },
    { path: "viewing_seconds", label: "Seconds to view the target", kind: "number", when: takes("delay_seconds") },
    { path: "delay_seconds", label: "Seconds to wait after that", kind: "number", when: takes("delay_seconds") },
    { path: "rating", label: "End by asking for a likeness rating", kind: "tick", when: takes("rating") },
    ...[
      { path: "checks.attention", label: "Attention checks", help: "By default one in ten answers, and at most four." },
      { path: "checks.repeats", label: "Repeated queries", help: "By default one in ten answers, and at most four." },
      { path: "checks.reject_after", label: "Reject after missed checks", help: "By default nobody is rejected." },
    ].map((field) => ({ ...field, kind: "number", when: takes("checks") })),
    { path: "abandon_minutes", label: "Minutes away that free a place", kind: "number" },
    { path: "replace_minutes", label: "Idle minutes that free one when full", kind: "number" },
  ],
  Texts: [
    { path: "consent", label: "Consent", kind: "prose", help: "Plain text. A blank line starts a paragraph." },
    {
      path: "training_consent",
      label: "Consent to training",
      kind: "prose",
      help: "An optional second question. Only people who tick it are in the pair set.",
    },
    { path: "instructions", label: "Instructions", kind: "prose", help: "By default, the mode’s own." },
    { path: "debrief", label: "Debrief", kind: "prose", help: "Shown at the end." },
    {
      path: "language",
      label: "Language of the page",
      kind: "menu",
      options: ({ languages }) => [["", "The browser’s"], ...languages.map((tag) => [tag, languageName(tag)])],
    },
    { path: "consent_version", label: "Label of this version", help: "Recorded with each consent. By default a hash." },
  ],
  "The platform": [
    { path: "anonymous", label: "Let in people whose link has no id", kind: "tick" },
    { path: "secure_link", label: "Let in only links that Prolific has signed", kind: "tick" },
    {
      path: "prolific_workspace",
      label: "Prolific workspace",
      when: ({ values }) => values.secure_link,
      help: "Its id. Only that workspace’s links then count.",
    },
    { path: "exclude", label: "Turn away people who took part in", kind: "studies" },
    { path: "survey_url", label: "Survey to link to at the end", wide: true },
    { path: "completion_url", label: "Where codes are handed in", wide: true, help: "pbig fills in {code}." },
    ...Object.entries(OUTCOMES).map(([outcome, label]) => ({
      path: `codes.${outcome}`,
      label: `Code: ${label.toLowerCase()}`,
      placeholder: ({ study }) => study?.codes[outcome] ?? "Made up for you",
    })),
    { path: "parameters.participant", label: "Link’s parameter for the participant" },
    { path: "parameters.submission", label: "Link’s parameter for the submission" },
  ],
};

export const FIELDS = Object.values(SECTIONS).flat();
