// Thumbnails of the examples, and of the last upload. The value is the chosen picture's data URL.
const row = element.querySelector(".picker");

function thumbnail(name, url) {
  const button = Object.assign(document.createElement("button"), { title: name, type: "button" });
  button.append(Object.assign(new Image(), { src: url, alt: name }));
  button.onclick = () => {
    props.value = url;
    mark();
  };
  return button;
}

let uploaded = null;

function mark() {
  const examples = Object.entries(props.examples);
  if (!examples.some(([, url]) => url === props.value)) uploaded = props.value;
  const choices = uploaded ? [...examples, ["your picture", uploaded]] : examples;
  choices.forEach(([name, url], i) => {
    const old = row.children[i];
    if (!old) row.append(thumbnail(name, url));
    else if (old.firstChild.src !== url) old.replaceWith(thumbnail(name, url));
    row.children[i].setAttribute("aria-pressed", url === props.value);
  });
}

watch("value", mark);
mark();
