// Keeps a page current. Everything else works without this script.

// Changes only what differs, so scroll positions, focus, selections and open sections stay.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches('form.filters')) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === 'open' || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const key = node => `${node.nodeName}#${node.id ?? ''}`;
  const spare = Map.groupBy(old.childNodes, key);
  const pairs = [...fresh.childNodes].map(node => [spare.get(key(node))?.shift(), node]);
  for (const node of [...spare.values()].flat()) node.remove();

  let last;
  for (const [kept, node] of pairs) {
    if (kept) morph(kept, node);
    const next = last ? last.nextSibling : old.firstChild;
    // Moving an element resets it, so text in its way is what moves.
    const inPlace = kept && (kept === next || (next instanceof Text && kept === next.nextElementSibling));
    last = inPlace ? kept : old.insertBefore(kept ?? node, next);
  }
}

const main = document.querySelector('main');
const notice = document.getElementById('paused');
let stream, timer;

function listen(delay) {
  clearTimeout(timer);
  stream?.close();
  if (document.hidden || !main.hasAttribute('data-live')) return;
  // The delay spares the rate limit when someone clicks through pages.
  timer = setTimeout(() => {
    stream = new EventSource(location.href);
    let errors = 0;
    stream.onopen = () => {
      errors = 0;
      notice.hidden = true;
    };
    stream.onmessage = event => {
      const page = new DOMParser().parseFromString(JSON.parse(event.data), 'text/html');
      const { scrollHeight, scrollTop, clientHeight } = document.documentElement;
      const following = main.querySelector('.log') && scrollTop > 0 && scrollHeight - scrollTop - clientHeight < 8;
      document.title = page.title;
      const focused = document.activeElement;
      morph(main, page.querySelector('main'));
      focused?.focus({ preventScroll: true });
      // A result can arrive before its screenshot.
      for (const image of document.images) if (image.complete && !image.naturalWidth) image.src += '';
      if (following) scrollTo(scrollX, document.documentElement.scrollHeight);
      if (!main.hasAttribute('data-live')) stream.close();
    };
    stream.onerror = () => {
      // One error is the usual end of a stream. The browser then reconnects by itself, unless it was refused.
      const refused = stream.readyState === EventSource.CLOSED;
      if (refused || ++errors > 1) notice.hidden = false;
      if (refused) listen(15000);
    };
  }, delay);
}

document.addEventListener('visibilitychange', () => listen(500));
listen(2000);
