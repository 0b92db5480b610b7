// Adds the packages in one Verdaccio store to another, listing only the versions whose tarballs are there.
// A range or `latest` then resolves to something that can be installed, whatever has been published since.
// usage: node merge-store.cjs FROM TO
const fs = require('node:fs');
const path = require('node:path');

const [from, to] = process.argv.slice(2);
const read = file => JSON.parse(fs.readFileSync(file, 'utf8'));
const byNumber = new Intl.Collator('en', { numeric: true }).compare;

function merge(name) {
  const source = read(path.join(from, name, 'package.json'));
  const index = path.join(to, name, 'package.json');
  const { versions, time } = fs.existsSync(index) ? read(index) : { versions: {}, time: {} };

  for (const [version, manifest] of Object.entries(source.versions)) {
    const tarball = path.join(name, path.basename(manifest.dist.tarball));
    if (!fs.existsSync(path.join(from, tarball))) continue;
    fs.cpSync(path.join(from, tarball), path.join(to, tarball));
    versions[version] = manifest;
    time[version] = source.time?.[version];
  }

  const all = Object.keys(versions).sort(byNumber);
  if (all.length === 0) return;
  const latest = all.findLast(version => !version.includes('-')) ?? all.at(-1);
  // The registry may be serving this file.
  fs.writeFileSync(`${index}.new`, JSON.stringify({ name, versions, time, 'dist-tags': { latest } }));
  fs.renameSync(`${index}.new`, index);
}

fs.mkdirSync(from, { recursive: true });
for (const file of fs.readdirSync(from, { recursive: true })) {
  if (path.basename(file) === 'package.json') merge(path.dirname(file));
}
