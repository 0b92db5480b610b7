// A test's titles as Playwright shows them to `grep`, less the tags, whose place there differs between versions.
module.exports = titles =>
  titles
    .split(/\s+/)
    .filter(word => word && !word.startsWith('@'))
    .join(' ');
