// The settings of the step "markup": regions, ridge flow, clarity, minutiae and the value decision.

import * as api from "../../api/client.js";
import { BIFURCATION, CLARITY_LEVELS, RIDGE_ENDING } from "../../canvas/drawing.js";
import { FLOW_METHODS } from "../../constants.js";
import { buildUrl, navigateTo } from "../../store/route.js";
import { createButton, createField, createSegmentedControl, createSelect, setDisabled } from "../../ui/controls.js";
import { showToast } from "../../ui/dialogs.js";
import { createElement } from "../../ui/dom.js";
import { capitalize, formatCount } from "../../ui/format.js";
import { createPanelSection } from "../../ui/layout.js";
import { createAssessmentSection } from "./assessment.js";
import { PanelBuilder } from "./panel.js";

const METHOD_LABELS = {
  auto: "Automatic (the best)",
  "dictionary-published": "Dictionary, as published",
  fomfe: "FOMFE",
  stft: "Fourier (STFT)",
};
const METHOD_OPTIONS = FLOW_METHODS.map((name) => [name, METHOD_LABELS[name] ?? capitalize(name)]);
const TYPE_LABELS = { [RIDGE_ENDING]: "○ Ending", [BIFURCATION]: "□ Bifurcation" };

export function createMarkupPanel(latentDocument, editor) {
  const builder = new PanelBuilder(latentDocument);
  const hasImage = latentDocument.latent.has_image;
  return builder.buildPanel(
    createAssessmentSection(latentDocument),
    createRegionSection(builder, editor),
    createMinutiaeSection(builder, editor),
    hasImage && [
      createFlowSection(builder),
      createClaritySection(builder, editor),
      createOverlapSection(builder, editor),
    ],
  );
}

function createRegionSection(builder, { tools, selectTool }) {
  const { latentDocument } = builder;
  function adoptAutomaticOutline() {
    latentDocument.applyEdit({ region: latentDocument.automaticOutline });
    selectTool(tools.region);
  }
  const automaticText = latentDocument.latent.has_image ? "Automatic, shown dashed." : "None.";
  return createPanelSection(
    "Region",
    builder.createResetButton("Use automatic", "Use the automatic region", { region: null }),
    builder.createText(({ region }) =>
      region ? "Drawn. Minutiae outside it are grey, and not searched." : automaticText,
    ),
    builder.bindProperties(createButton("Correct the automatic outline", adoptAutomaticOutline), ({ region }) => ({
      hidden: Boolean(region) || !latentDocument.automaticOutline,
    })),
  );
}

function createOverlapSection(builder, { commitInput }) {
  const { path, saver } = builder.latentDocument;
  async function createSecondLatent() {
    commitInput();
    await saver.saveMarkup();
    const secondLatent = await api.postJson(`${path}/overlapping`);
    showToast("Both marks are searched and watched. This is the second.");
    navigateTo(buildUrl(`marks/${secondLatent.id}/compare`));
  }
  return createPanelSection(
    "Overlapping mark",
    builder.createResetButton("Remove", "Remove the overlap", { other_region: null }),
    builder.createText((markup) => (markup.other_region ? "Drawn. Its ridges are told from this mark’s." : "None.")),
    builder.bindProperties(
      createButton("Make it a second mark", createSecondLatent, { icon: "overlap" }),
      (markup) => ({
        hidden: !markup.other_region,
      }),
    ),
  );
}

function createFlowSection(builder) {
  const select = createSelect("Flow method", METHOD_OPTIONS, () =>
    builder.latentDocument.applyEdit({ method: select.value }),
  );
  builder.bindProperties(select, ({ method }) => ({ value: method }));
  return createPanelSection(
    "Ridge flow",
    builder.createResetButton("Remove strokes", "Remove the strokes", { strokes: [] }),
    createField("Method", select),
    builder.createText(({ strokes }) =>
      strokes.length ? `Corrected by ${formatCount(strokes.length, "stroke")}.` : "No strokes.",
    ),
  );
}

function createClaritySection(builder, { tools, selectTool }) {
  function setLevel() {
    tools.clarity.level = Number(select.value);
    selectTool(tools.clarity);
  }
  const options = CLARITY_LEVELS.map(({ label }, level) => [level, `${level} · ${label}`]);
  const select = createSelect("Clarity level", options, setLevel, tools.clarity.level);
  return createPanelSection(
    "Clarity map",
    builder.createResetButton("Remove", "Remove the clarity map", { clarity: [] }),
    createField("Level of the next area", select),
    builder.createText(({ clarity }) => (clarity.length ? `${formatCount(clarity.length, "area")}.` : "No areas.")),
  );
}

function createMinutiaeSection(builder, { tools: { minutiae: tool }, listAddedMinutiae }) {
  const { latentDocument } = builder;
  const typeControl = createSegmentedControl("Type of the next minutia", TYPE_LABELS, (type) => {
    tool.nextType = Number(type);
    typeControl.setValue(type);
  });
  typeControl.setValue(tool.nextType);
  const createSelectionButton = (label, accessibleName, onClick) =>
    builder.bindControl(createButton(label, onClick, { "aria-label": accessibleName }), (button) =>
      setDisabled(button, !tool.hasSelection),
    );
  function describeMinutiae({ minutiae }) {
    if (!minutiae) return `${latentDocument.latent.has_image ? "Automatic" : "As in the file"}, until you change one.`;
    const addedCount = listAddedMinutiae().length;
    const addedText = addedCount ? ` ${addedCount} added or moved after comparison, shown ringed.` : "";
    return `${formatCount(minutiae.length, "minutia", "minutiae")} as marked, in place of the automatic ones.${addedText}`;
  }
  return createPanelSection(
    "Minutiae",
    builder.createResetButton("Use automatic", "Use the automatic minutiae", { minutiae: null }),
    builder.createText(describeMinutiae),
    createElement("div.field", createElement("span", "Type of the next minutia"), typeControl),
    createElement(
      "div.row",
      createSelectionButton("Retype", "Retype the selected minutia", tool.toggleSelectedType),
      createSelectionButton("Delete", "Delete the selected minutia", tool.deleteSelection),
      createButton("Clear all", () => latentDocument.applyEdit({ minutiae: [] })),
    ),
  );
}
