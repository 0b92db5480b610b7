// Finds Playwright in this process, whenever and however it is loaded, wraps its methods, and reports to the runner.
const fs = require('fs');
const Module = require('module');
const path = require('path');
const vm = require('vm');

const CORE = `${path.sep}playwright-core${path.sep}`;

// An ES module's import also ends here, because Playwright itself is CommonJS.
function whenLoaded(file, callback) {
  const ending = path.sep + path.normalize(file);
  for (const [name, loaded] of Object.entries(require.cache)) if (name.endsWith(ending)) callback(loaded.exports);
  const { load } = Module.prototype;
  Module.prototype.load = function (name) {
    const result = load.apply(this, arguments);
    if (name.endsWith(ending)) callback(this.exports);
    return result;
  };
}

// Of the copy that is running, wherever the package manager put it.
function coreFolder() {
  const file = Object.keys(require.cache).find(name => name.includes(CORE));
  return file.slice(0, file.lastIndexOf(CORE) + CORE.length);
}

const WRAPPER = `return {
  async [name](...args) {
    const waiting = before?.(this, args);
    if (waiting) await waiting;
    const result = await original.apply(this, args);
    await after?.(result, args);
    return result;
  },
}[name];`;
const wrappers = new WeakSet();
let makeWrapper;

// For every object of this one's class, once. `before` may change the arguments in place.
function wrap(object, name, { before, after }) {
  const prototype = Object.getPrototypeOf(object);
  if (wrappers.has(prototype[name])) return;
  // Playwright leaves its own folder out of stacks, so steps and errors still point at the user's line.
  makeWrapper ??= vm.compileFunction(WRAPPER, ['name', 'original', 'before', 'after'], {
    filename: path.join(coreFolder(), 'testrun.js'),
  });
  prototype[name] = makeWrapper(name, prototype[name], before, after);
  wrappers.add(prototype[name]);
}

const channel = process.env.TESTRUN_CHANNEL;
const record = fields => fs.appendFileSync(path.join(channel, 'records.jsonl'), JSON.stringify(fields) + '\n');

module.exports = { coreFolder, record, whenLoaded, wrap };
