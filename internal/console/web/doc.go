// Package web is the console's frame: who is calling, the clients that act for
// them, the layout, and the guards that every page has.
//
// # Pages
//
// A family of pages registers handlers with [Site.Get], [Site.Post] and
// [Site.Stream]. A handler runs only for a caller whom the [Door] has let in, and
// reaches the cluster through clients that the brokers take for that caller. So the
// console has no rules of access of its own. An error that it returns becomes an
// error page: see [Invalid], [NotFound] and [Needs].
//
// # Templates
//
// A page's file defines "content", and may define "actions" (buttons beside the
// title) and "head" (its own stylesheet or script; see [Site.Asset]). Dot is the
// page's data in all three. The layout writes the title as the heading, the trail
// above it, and any notice. assets/console.css lists the classes. Inline scripts
// and style attributes do not work, since the content security policy forbids them.
//
//	{{csrf}}                       the hidden field that every POST form needs
//	{{path "topics" .Name}}        /topics/NAME, whatever the name holds
//	{{query "tab" "config"}}       this page's address with parameters set; "" removes one
//	{{param "from"}}               a field of this request's query or form
//	{{bytes .N}} {{count .N}}      1.5 MB and 1,500,000, of any type of number
//	{{counted .N "topic"}}         1 topic, 2 topics
//	{{ago .T}} {{when .T}}         <time> elements: 3 min ago, and 2026-01-02 15:04:05.000 UTC
//	{{duration .D}}                3 min
//	{{visible .S}}                 S with its control and formatting characters spelt out
//	{{template "filter" .List}}    a List's filter box and count
//	{{template "pager" .List}}     its links to other pages
//	{{template "states" .}}        a tab for .All, and for each count in .States
//
// # Bounds
//
// Requests in progress, streams, sessions, clients and the size of a form all have
// limits. Past one comes a refusal that says so, or the oldest makes way. A handler
// that reads records takes its turn with [Request.AwaitTurn].
package web
