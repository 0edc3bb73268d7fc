// One case's pictures: loading them ahead, and layers, slices and zoom.
const KEPT = 5;
const views = new Map();
const hidden = new Set();
const stage = byId("stage");
const shown = { view: null, slice: 0, zoom: 1, x: 0, y: 0 };

// Each case's script calls this.
function receive(view) {
  document.currentScript.view = view;
}

function imagesOf(view, slice) {
  const frame = view.frames[slice];
  const layer = ([alt, { image, box }]) => {
    const [left, top, width, height] = box.map((share) => `${100 * share}%`);
    return element("img", { alt, src: image, style: `left: ${left}; top: ${top}; width: ${width}; height: ${height}` });
  };
  return (frame.images ??= [element("img", { alt: "image", src: frame.image }), ...Object.entries(frame.layers).map(layer)]);
}

function load(row) {
  if (!row?.view) return Promise.resolve(null);
  const fetch = (resolve) => {
    const script = element("script", { src: addressOf(row.view) });
    script.onload = script.onerror = async () => {
      script.remove();
      if (script.view) await Promise.allSettled(imagesOf(script.view, script.view.first).map((image) => image.decode()));
      resolve(script.view ?? null);
    };
    document.head.append(script);
  };
  const view = views.get(row) ?? new Promise(fetch);
  views.delete(row);
  views.set(row, view);
  if (views.size > KEPT) views.delete(views.keys().next().value);
  return view;
}

function present(view) {
  const key = ([name, colour], at) => {
    const box = element("input", { type: "checkbox", name, checked: !hidden.has(name), onchange: () => switchLayers([name]) });
    return element("label", {}, box, element("span", { className: "key", style: `--colour: rgb(${colour.join(" ")})` }, `${at + 1} ${name}`));
  };
  byId("layers").replaceChildren(...Object.entries(view?.colours ?? {}).map(key));
  shown.view = view;
  showSlice(view?.first ?? 0);
  zoomTo(0);
}

function showSlice(slice) {
  const count = shown.view?.frames.length ?? 0;
  shown.slice = Math.max(0, Math.min(slice, count - 1));
  byId("picture").replaceChildren(...(count ? imagesOf(shown.view, shown.slice) : []));
  for (const image of [...byId("picture").children].slice(1)) image.hidden = hidden.has(image.alt);
  byId("slice").value = count > 1 ? `slice ${shown.slice + 1} of ${count}` : "";
}

// With any of them showing, all go.
function switchLayers(names) {
  const anyShown = names.some((name) => !hidden.has(name));
  for (const name of names) anyShown ? hidden.add(name) : hidden.delete(name);
  for (const box of byId("layers").elements) box.checked = !hidden.has(box.name);
  showSlice(shown.slice);
}

const fitted = () => Math.min(stage.clientWidth / shown.view.size[0], stage.clientHeight / shown.view.size[1]);

// The point of the stage at (x, y) stays where it is. Zoom 1 is the image's own resolution, and 0 fits it.
function zoomTo(zoom, x = stage.clientWidth / 2, y = stage.clientHeight / 2) {
  if (!shown.view) return;
  const next = zoom ? Math.min(Math.max(zoom, Math.min(fitted(), 1)), Math.max(fitted(), 1) * 8) : fitted();
  const ratio = next / shown.zoom;
  shown.zoom = next;
  panTo(x - (x - shown.x) * ratio, y - (y - shown.y) * ratio);
}

function panTo(x, y) {
  const [width, height] = shown.view.size;
  const within = (place, spare) => (spare >= 0 ? spare / 2 : Math.max(spare, Math.min(place, 0)));
  shown.x = within(x, stage.clientWidth - width * shown.zoom);
  shown.y = within(y, stage.clientHeight - height * shown.zoom);
  const transform = `translate(${shown.x}px, ${shown.y}px) scale(${shown.zoom})`;
  Object.assign(byId("picture").style, { width: `${width}px`, height: `${height}px`, transform });
}

stage.onwheel = (event) => {
  if (!shown.view) return;
  event.preventDefault();
  if (shown.view.frames.length > 1 && !event.ctrlKey) showSlice(shown.slice + Math.sign(event.deltaY));
  else zoomTo(shown.zoom * 1.25 ** -Math.sign(event.deltaY), event.offsetX, event.offsetY);
};
stage.onpointermove = (event) => shown.view && event.buttons === 1 && panTo(shown.x + event.movementX, shown.y + event.movementY);
onresize = () => zoomTo(0);
