//go:build integration

package integration

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/twmb/franz-go/pkg/kadm"
)

const markup = `<img src=x onerror="window.ran=1"><script>window.ran=1</script>`

// consolePages has every page that a GET reaches, with a phrase that only a user with rights may see on it.
var consolePages = []struct{ name, path, secret string }{
	{"overview", "/", "shipping"},
	{"topics", "/topics", "inventory.changes"},
	{"topic-new", "/topics?create=1", ""},
	{"records", "/topics/orders", "currency"},
	{"record", "/topics/inventory.changes/records/0/0", "sku-1042"},
	{"tail", "/topics/orders/tail", "currency"},
	{"produce", "/topics/orders/produce", ""},
	{"partitions", "/topics/orders/partitions", "First offset"},
	{"config", "/topics/orders/config", "retention.ms"},
	{"groups", "/groups", "shipping"},
	{"group", "/groups/shipping", "orders"},
	{"members", "/groups/shipping?tab=members", "shipping-1"},
	{"reset", "/groups/billing/reset?to=end", "New offset"},
	{"queues", "/queues", "mailer Stable"},
	{"queue", "/queues/mailer", "emails"},
	{"queue-settings", "/queues/mailer?tab=settings", "share.auto.offset.reset"},
	{"transactions", "/transactions", "checkout-1"},
	{"transaction", "/transactions/checkout-1", "payments"},
	{"connectors", "/connectors", "orders-to-s3"},
	{"connector", "/connectors/stock", "10.0.0.7"},
	{"acls", "/acls", "User:warehouse"},
	{"acl-new", "/acls/new", ""},
}

type consoleTest struct {
	*shop
	*browser
}

func TestConsole(t *testing.T) {
	program(t, "chromium")
	s := openShop(t)
	c := consoleTest{s, openBrowser(t, s.console)}
	c.visit(t, http.StatusOK, "/")
	c.photograph(t, "login")
	c.logIn(t, "admin")
	if screenshots != "" {
		s.trade(t, 45*time.Second)
	}
	t.Run("every page loads without complaint", c.showsEveryPage)
	t.Run("create, produce and tail, with markup as text", c.createsProducesAndTails)
	t.Run("by keyboard", c.worksByKeyboard)
	t.Run("a user without rights", c.deniesGuest)
	t.Run("lag and reset", c.resetsGroup)
	t.Run("an injected script is blocked and heard of", c.blocksScripts)
}

func (c consoleTest) logIn(t *testing.T, user string) {
	t.Helper()
	c.fill(t, "user", user, "password", user+"-secret")
	c.press(t, "Log in")
}

func (c consoleTest) showsEveryPage(t *testing.T) {
	for _, page := range consolePages {
		c.visit(t, http.StatusOK, page.path)
		c.shows(t, page.secret)
		c.photograph(t, page.name)
	}
	c.visit(t, http.StatusNotFound, "/topics/none")
	c.photograph(t, "not-found")
}

func (c consoleTest) createsProducesAndTails(t *testing.T) {
	c.visit(t, http.StatusOK, "/topics")
	c.press(t, "Create topic")
	c.fill(t, "name", "reviews", "partitions", "3")
	c.press(t, "Create topic")
	c.photograph(t, "records-none")
	c.press(t, "Produce")
	c.fill(t, "key", "<b>key</b>", "value", markup, "headers", "<i>h</i>=<u>v</u>")
	c.load(t, http.StatusOK, chromedp.Click(chromedp.CSS("main form.card button")))
	inert := func() {
		t.Helper()
		if act(t, c.browser, chromedp.Evaluate[bool](`"ran" in window || document.querySelector("main :is(img, script, b, i, u)") !== null`)) {
			t.Error("a record's markup has become part of the page")
		}
	}
	c.visit(t, http.StatusOK, "/topics/reviews")
	c.shows(t, "<b>key</b>", markup, "<i>h</i>", "<u>v</u>")
	inert()
	c.load(t, http.StatusOK, chromedp.Click(chromedp.CSS("tr.record a")))
	c.shows(t, markup)
	inert()

	c.visit(t, http.StatusOK, "/topics/reviews/tail")
	// These keys reach every partition, and so every broker.
	for i := range 8 {
		c.write(t, "reviews", fmt.Sprint("live-", i), fmt.Sprint(i, markup))
	}
	for i := range 8 {
		c.shows(t, fmt.Sprint("live-", i), fmt.Sprint(i, markup))
	}
	inert()
	c.photograph(t, "markup")

	c.press(t, "Delete topic…")
	c.photograph(t, "confirm")
	c.fill(t, "typed", "reviews")
	c.press(t, "Delete topic")
	c.visit(t, http.StatusNotFound, "/topics/reviews")
}

func (c consoleTest) worksByKeyboard(t *testing.T) {
	c.visit(t, http.StatusOK, "/topics")
	act(t, c.browser, chromedp.KeyEvent(kb.Tab))
	if first := act(t, c.browser, chromedp.Evaluate[string]("document.activeElement.textContent")); first != "Skip to content" {
		t.Errorf("the first stop is %q", first)
	}
	// KeyEvent would type its character even if the page has taken the key.
	_, err := chromedp.Call(c.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: kb.KeyDown, Key: "/", Text: "/"})
	must(t, err)
	c.load(t, http.StatusOK, chromedp.KeyEvent("pay"+kb.Enter))
	c.shows(t, "payments", "1 of ")
}

// state is what the changes in deniesGuest would change.
func (c consoleTest) state(t *testing.T) string {
	t.Helper()
	ends, endsErr := c.admin.ListEndOffsets(t.Context())
	offsets, offsetsErr := c.admin.FetchOffsets(t.Context(), "billing")
	configs, configsErr := c.admin.DescribeTopicConfigs(t.Context(), "orders")
	txns, txnsErr := c.admin.DescribeTransactions(t.Context(), "checkout-1")
	acls, aclsErr := c.admin.DescribeACLs(t.Context(), kadm.NewACLs().AnyResource().ResourcePatternType(kadm.ACLPatternAny).Allow().AllowHosts().Operations())
	must(t, errors.Join(endsErr, offsetsErr, configsErr, txnsErr, aclsErr))
	state := fmt.Sprint(ends, offsets, txns["checkout-1"].State, len(acls[0].Described))
	for _, setting := range configs[0].Configs {
		state += " " + setting.MaybeValue()
	}
	return state
}

func (c consoleTest) deniesGuest(t *testing.T) {
	c.visit(t, http.StatusOK, "/groups/billing/reset?to=end")
	plan := act(t, c.browser, chromedp.Evaluate[string](`document.querySelector("[name=plan]").value`))
	c.visit(t, http.StatusOK, "/transactions/checkout-1")
	abort := act(t, c.browser, chromedp.Evaluate[string](`new URLSearchParams(new FormData(document.querySelector("main form"))).toString()`))
	c.press(t, "Log out")
	c.logIn(t, "guest")
	defer func() {
		c.press(t, "Log out")
		c.logIn(t, "admin")
	}()
	c.photograph(t, "guest-overview")
	for _, page := range consolePages {
		if _, body := c.fetch(t, http.MethodGet, page.path, ""); page.secret != "" && strings.Contains(body, page.secret) {
			t.Errorf("%s shows %q to a user without rights: %s", page.path, page.secret, body)
		}
	}
	if status, body := c.fetch(t, http.MethodGet, "/topics/orders/tail/events", ""); status != http.StatusForbidden {
		t.Errorf("the tail answered %d: %s", status, body)
	}
	c.visit(t, http.StatusForbidden, "/topics/orders")
	c.shows(t, "DESCRIBE on the topic orders", "User:guest")
	c.photograph(t, "guest-denied")

	const acl = "principal=User:billing&host=*&permission=ALLOW&kind=TOPIC&pattern=LITERAL&name=orders&operation="
	before := c.state(t)
	for path, form := range map[string]string{
		"/topics":                        "name=mine",
		"/topics/orders/produce":         "value=forged&key_as=text&value_as=text",
		"/topics/orders/config":          "key=retention.ms&value=1",
		"/topics/orders/delete":          "typed=orders",
		"/groups/billing/reset":          "plan=" + url.QueryEscape(plan),
		"/groups/billing/delete":         "",
		"/queues/mailer/delete":          "",
		"/transactions/checkout-1/abort": abort,
		"/acls/new":                      acl + "ALL",
		"/acls/delete?" + acl + "READ":   "",
	} {
		if status, body := c.fetch(t, http.MethodPost, path, form+"&confirmed=yes"); status != http.StatusForbidden || !strings.Contains(body, "This needs") {
			t.Errorf("a POST to %s answered %d, want the brokers' denial: %s", path, status, body)
		}
	}
	if after := c.state(t); after != before {
		t.Errorf("the cluster was\n%s\nand is\n%s", before, after)
	}
}

// fetch sends a request that no page offers, with the user's own cookie and token. It returns the text of the answer.
func (c consoleTest) fetch(t *testing.T, method, path, form string) (status int, text string) {
	t.Helper()
	answer := act(t, c.browser, chromedp.Evaluate[struct {
		Status int    `json:"status"`
		Text   string `json:"text"`
	}](fmt.Sprintf(`(async (method, path, form) => {
		const body = new URLSearchParams(form);
		body.set("csrf", document.querySelector("[name=csrf]").value);
		const answer = await fetch(path, method === "POST" ? {method, body} : {});
		return {status: answer.status, text: new DOMParser().parseFromString(await answer.text(), "text/html").body.textContent};
	})(%q, %q, %q)`, method, path, form), chromedp.EvalAwaitPromise))
	return answer.Status, strings.Join(strings.Fields(answer.Text), " ")
}

func (c consoleTest) resetsGroup(t *testing.T) {
	c.visit(t, http.StatusOK, "/groups")
	c.press(t, "billing")
	lag := func() string { return act(t, c.browser, chromedp.Text(chromedp.CSS("#lag"))) }
	if got := strings.ReplaceAll(lag(), ",", ""); got != strconv.Itoa(c.orders) {
		t.Errorf("the lag is %s, want %d", got, c.orders)
	}
	c.press(t, "Reset offsets")
	c.fill(t, "to", "end")
	c.press(t, "Preview")
	c.press(t, "Apply reset")
	c.photograph(t, "reset-done")
	offsets, err := c.admin.FetchOffsets(t.Context(), "billing")
	must(t, err)
	committed := 0
	offsets.Each(func(o kadm.OffsetResponse) { committed += int(o.At) })
	if got := lag(); got != "0" || committed != c.orders {
		t.Errorf("after the reset the lag is %s and the offsets add up to %d, want 0 and %d", got, committed, c.orders)
	}
}

// blocksScripts also shows that the other tests would have heard of a violation.
func (c consoleTest) blocksScripts(t *testing.T) {
	if act(t, c.browser, chromedp.Evaluate[bool](`document.body.append(Object.assign(document.createElement("script"), {text: "window.ran = 1"})); "ran" in window`)) {
		t.Error("an inline script has run")
	}
	eventually(t, func() error {
		if complaints := c.takeComplaints(); !strings.Contains(strings.Join(complaints, " "), "Content Security Policy") {
			return fmt.Errorf("the browser's complaints are %q", complaints)
		}
		return nil
	})
}
