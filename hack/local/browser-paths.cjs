// Prints "PROGRAM FOLDER PATH" for each place where a version of Playwright may look for a program.
// usage: node browser-paths.cjs /path/to/playwright-core/browsers.json

// The paths changed when Playwright moved to Chrome for Testing.
const programs = {
  ffmpeg: ['ffmpeg', ['ffmpeg-linux']],
  chromium: ['chromium', ['chrome-linux/chrome', 'chrome-linux64/chrome']],
  'chromium-headless-shell': [
    'chromium',
    ['chrome-linux/headless_shell', 'chrome-headless-shell-linux64/chrome-headless-shell'],
  ],
};

for (const { name, revision } of require(process.argv[2]).browsers) {
  const [program, paths] = programs[name] ?? [null, []];
  for (const path of paths) console.log(program, `${name.replaceAll('-', '_')}-${revision}`, path);
}
