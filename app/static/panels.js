// One corruption's column: pictures, film strips, text and heatmap.
const STRIP = 9;
const BLURBS = {
  uniform: "jumps to any value at random",
  absorbing: "turns grey, or into a mask",
  gaussian: "drifts to near values (text: neighbours)",
};

function paint(canvas, base64, [height, width]) {
  const image = new ImageData(width, height);
  bytes(base64).forEach((grey, i) => image.data.set([grey, grey, grey, 255], 4 * i));
  if (canvas.width !== width) Object.assign(canvas, { width, height });
  canvas.getContext("2d", { willReadFrequently: true }).putImageData(image, 0, 0);
}

// Letters that differ from the sentence as it was given are marked.
function write(paragraph, text, original) {
  while (paragraph.children.length < text.length) paragraph.append(document.createElement("span"));
  [...text].forEach((letter, i) => {
    paragraph.children[i].textContent = letter;
    paragraph.children[i].className = letter === original[i] ? "" : "changed";
  });
}

class Column {
  constructor(parent, header, index, seek) {
    const { name } = header.columns[index];
    this.box = element.querySelector(".blank").cloneNode(true);
    this.box.classList.remove("blank");
    this.box.hidden = false;
    this.box.dataset.name = name;
    this.box.style.setProperty("--colour", COLOURS[name]);
    this.find = (selector) => this.box.querySelector(selector);
    this.find(".name").textContent = capital(name);
    this.find("h2 small").textContent = BLURBS[name];
    this.find("canvas.state").ariaLabel = `${name} noise: the picture at time t`;
    this.find("canvas.guess").ariaLabel = `${name} noise: the clean picture, or the model's guess of it`;
    Object.assign(this, { header, index, thumbnails: new Map() });

    const each = header.times.length;
    const count = Math.min(STRIP, each);
    for (const [strip, start] of [[".forward", 0], [".reverse", each]]) {
      for (let i = 0; i < count; i++) {
        const position = start + Math.round((i * (each - 1)) / (count - 1));
        const t = header.times[start ? 2 * each - 1 - position : position];
        const canvas = Object.assign(document.createElement("canvas"), { title: `t = ${t}`, width: 1, height: 1 });
        canvas.onclick = () => seek(position);
        this.find(strip).append(canvas);
        this.thumbnails.set(position, canvas);
      }
    }
    parent.append(this.box);
    this.heatmap = new Heatmap(this.find(".heat"), header.columns[index], header.symbols);
  }

  receive(moment, position) {
    const canvas = this.thumbnails.get(position);
    if (canvas) paint(canvas, moment.columns[this.index].picture.x, this.header.shape);
  }

  show(moments, position) {
    const { picture, text } = moments[position].columns[this.index];
    const clean = moments[0].columns[this.index];
    paint(this.find("canvas.state"), picture.x, this.header.shape);
    paint(this.find("canvas.guess"), picture.guess ?? clean.picture.x, this.header.shape);
    write(this.find("p.state"), text.x, clean.text.x);
    write(this.find("p.guess"), text.guess ?? clean.text.x, clean.text.x);
    this.find("figcaption .role").textContent = picture.guess ? "the model's guess of" : "your input,";
    this.find(".words .role").textContent = picture.guess ? "guess" : "input";
    const latest = [...this.thumbnails.keys()].findLast((at) => at <= position);
    this.thumbnails.forEach((canvas, at) => canvas.classList.toggle("current", at === latest));
  }

  remove() {
    this.heatmap.remove();
    this.box.remove();
  }
}
