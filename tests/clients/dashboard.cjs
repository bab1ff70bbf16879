// Uses the dashboard in Chromium, and leaves screenshots. usage: SIGN_IN_URL SCREENSHOT_DIR
const assert = require("node:assert");
const { execSync } = require("node:child_process");
const http = require("node:http");
const axe = require("axe-core");
const { chromium } = require("playwright-core");

/** @param {string} url @param {string} shots */
async function main(url, shots) {
  const executablePath = execSync("command -v chromium").toString().trim();
  const browser = await chromium.launch({ executablePath, args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"] });
  const page = await browser.newPage();
  const link = (/** @type {string} */ name) => page.getByRole("link", { name, exact: true }).first().click();
  const press = (/** @type {string} */ name) => page.getByRole("button", { name }).first().click();
  const sees = (/** @type {string} */ text) => page.getByText(text).first().waitFor();
  await page.goto(url);
  const home = page.url();

  for (const name of ["Overview", "Memories", "Facts", "Dream", "Bus", "Passport", "Fleet"]) {
    await link(name);
    await page.getByRole("heading", { name, exact: true }).first().waitFor();
    for (const [colorScheme, width] of /** @type {const} */ ([["light", 1100], ["dark", 1100], ["light", 360]])) {
      await page.emulateMedia({ colorScheme });
      await page.setViewportSize({ width, height: 760 });
      await page.screenshot({ path: `${shots}/${name}-${colorScheme}-${width}.png` });
      assert(await page.evaluate("document.documentElement.scrollWidth <= innerWidth"), `${name} is too wide`);
      const { violations } = await page.evaluate(`${axe.source}; axe.run()`);
      assert.deepEqual(violations.map((/** @type {any} */ it) => `${name}: ${it.id} ${it.nodes[0].html}`), []);
    }
    assert.equal(await page.locator("script, img").count(), 0);
  }

  await link("Memories");
  await page.getByRole("searchbox").waitFor();
  for (const key of ["Tab", "Enter", "Tab"]) await page.keyboard.press(key);
  await page.keyboard.type("markup\n");
  await page.waitForURL(/q=markup/);
  await page.getByRole("link", { name: "<img src=x onerror=alert(1)>" }).press("Enter");
  await page.waitForURL(/memory\?/);
  await page.getByLabel("Category").selectOption("idea");
  await press("Recategorise");
  await sees("Saved.");
  assert.equal(await page.getByLabel("Category").inputValue(), "idea");

  // Another server on this host, which even knows the address, can neither act nor use the cookie that it is sent.
  const [memory, id] = [page.url(), new URL(page.url()).searchParams.get("id")];
  let cookie = "";
  const other = http.createServer((request, response) => {
    cookie = request.headers.cookie ?? "";
    response.writeHead(200, { "content-type": "text/html" });
    response.end(`<form method=post action="${home.replace("/?", "/ui/forget?")}"><button name=id value=${id}>Go</button></form>`);
  });
  await new Promise((listening) => other.listen(0, "127.0.0.1", () => listening(null)));
  await page.goto(`http://127.0.0.1:${/** @type {any} */ (other.address()).port}`);
  await press("Go");
  await sees("Forbidden");
  const statuses = [fetch(new URL("/", home), { headers: { cookie } }), fetch(home.replace("/?", "/export?"), { headers: { cookie } }), fetch(home), fetch(url)];
  assert.deepEqual((await Promise.all(statuses)).map((it) => it.status), [401, 401, 401, 401]);
  other.close();

  await page.goto(memory);
  await page.getByText("Forget…").click();
  await press("Erase for good");
  await sees("Erased.");
  await link("Facts");
  await press("Keep 5433");
  await sees("Saved.");
  await page.getByRole("link", { name: "staging port" }).click();
  await sees("initial assertion");
  await link("Passport");
  await press("Approve");
  await sees("Approved.");
  await link("Dream");
  await link("source 1");
  await sees("Hide from recall");
  await browser.close();
}

main(process.argv[2], process.argv[3]);
