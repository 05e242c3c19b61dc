// Chinese, Japanese and Thai are matched by pairs of characters, and a pair may straddle two words.
// The browser knows where the words end, so each mark is widened to whole ones.
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;

export function widenMarks(within) {
  if (!Intl.Segmenter) return;
  const marks = [...within.querySelectorAll("mark")].filter((mark) => UNSPACED.test(mark.textContent));
  for (const line of new Set(marks.map((mark) => mark.parentNode))) {
    const nodes = [...line.childNodes];
    const texts = nodes.filter((node) => node.nodeName === "MARK" || node.nodeName === "#text");
    if (nodes.slice(0, texts.length).some((node, at) => node !== texts[at])) continue;
    const marked = texts.flatMap((node) => Array(node.textContent.length).fill(node.nodeName === "MARK"));
    const words = new Intl.Segmenter("zh", { granularity: "word" }).segment(texts.map((node) => node.textContent).join(""));
    const pieces = [];
    for (const { segment, index } of words) {
      if (!marked.slice(index, index + segment.length).includes(true)) pieces.push(segment);
      else if (pieces.at(-1) instanceof Element) pieces.at(-1).append(segment);
      else pieces.push(Object.assign(document.createElement("mark"), { textContent: segment }));
    }
    line.replaceChildren(...pieces, ...nodes.slice(texts.length));
    line.normalize();
  }
}
