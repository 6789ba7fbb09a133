package worker_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/klammtest"
)

const (
	idleJSON    = `{"connector.class": "Idle"}`
	taskRunning = `"id":0,"state":"RUNNING"`
)

// lifeOfAConnector goes through every route that names one.
func lifeOfAConnector(a api) {
	const create = `{"name": "a", "config": {"connector.class": "Idle", "size": 7, "loud": true}}`
	a.expect("POST /connectors/", create, 201, a.url+"/connectors/a ", `"size":"7"`, `"loud":"true"`, `"type":"source"`)
	a.expect("POST /connectors", create, 409, `"error_code":409`, "already exists")
	a.await("GET /connectors/a/status", taskRunning)
	a.expect("GET /connectors", "", 200, `"a"`)
	a.expect("GET /connectors?expand=status&expand=info", "", 200, `"a":{"status":{"name":"a"`, `"info":{"name":"a"`)
	a.expect("GET /connectors/a/tasks", "", 200, `[{"id":{"connector":"a","task":0},"config":{`)
	a.expect("GET /connectors/a/tasks/0/status", "", 200, taskRunning)
	a.expect("GET /connectors/a/tasks/9/status", "", 404)
	a.expect("POST /connectors/a/tasks/x/restart", "", 404)
	a.expect("POST /connectors/a/tasks/0/restart", "", 204)
	a.expect("POST /connectors/a/restart", "", 204)
	a.expect("POST /connectors/a/restart?includeTasks=true", "", 202, "RESTARTING")
	a.expect("GET /connectors/a/topics", "", 200, `{"a":{"topics":[]}}`)
	a.expect("PUT /connectors/a/topics/reset", "", 202)

	if text := a.expect("PATCH /connectors/a/config", `{"size": 8, "loud": null}`, 200, `"size":"8"`); strings.Contains(text, "loud") {
		a.t.Errorf("a null did not remove its key: %s", text)
	}
	a.expect("PUT /connectors/a/config", idleJSON, 200)
	a.await("GET /connectors/a/config", `{"connector.class":"Idle","name":"a"}`)
	a.expect("PUT /connectors/a/pause", "", 202)
	a.await("GET /connectors/a/status", `"id":0,"state":"PAUSED"`)
	a.expect("PUT /connectors/a/resume", "", 202)
	a.await("GET /connectors/a/status", taskRunning)

	const offsets = `{"offsets":[{"partition":{"file":"f"},"offset":{"at":9007199254740993}}]}`
	a.expect("PATCH /connectors/a/offsets", offsets, 400, "STOPPED")
	a.expect("PUT /connectors/a/stop", "", 204)
	a.await("GET /connectors/a/status", `"tasks":[]`)
	a.expect("PATCH /connectors/a/offsets", offsets, 200, "altered")
	a.expect("PATCH /connectors/a/offsets", `{"offsets":[{"partition":{"file":"f"},"ofset":{"at":1}}]}`, 400, "offsets[0].offset")
	a.expect("GET /connectors/a/offsets", "", 200, offsets)
	a.expect("DELETE /connectors/a/offsets", "", 200, "reset")
	a.expect("GET /connectors/a/offsets", "", 200, `{"offsets":[]}`)
	a.expect("DELETE /connectors/a", "", 204)
	a.await("GET /connectors/a", `"error_code":404`)
	a.expect("DELETE /connectors/a", "", 404)

	for name, path := range map[string]string{"a/b ?#%2F+é": url.PathEscape("a/b ?#%2F+é"), "..": "%2E%2E", "*": "%2A"} {
		a.expect("PUT /connectors/"+path+"/config", idleJSON, 201, "/connectors/"+path+" ", `"name":"`+name+`"`)
		a.await("GET /connectors/"+path+"/status", taskRunning)
		a.expect("DELETE /connectors/"+path, "", 204)
	}
}

func TestStandaloneAPI(t *testing.T) {
	a := startAPI(t, apiConfig(t, klammtest.Start(t).Addrs()[0], nil))
	a.expect("GET /", "", 200, `"version":`, `"commit":`, `"kafka_cluster_id":`)
	a.expect("GET /health", "", 200, `"status":"healthy"`)
	a.expect("GET /connectors", "", 200, "[]")
	lifeOfAConnector(a)
	a.expect("POST /connectors", `{"name": "p", "config": `+idleJSON+`, "initial_state": "paused"}`, 201)
	a.await("GET /connectors/p/status", `"connector":{"state":"PAUSED"`)

	a.expect("GET /connector-plugins", "", 200, `[{"class":"test.Idle","type":"source","version":"1"}]`)
	a.expect("GET /connector-plugins?connectorsOnly=false", "", 200, `"type":"converter"`)
	a.expect("GET /connector-plugins/Idle/config", "", 200, `{"name":"size","type":"INT","required":false,"default_value":"1"`)
	a.expect("GET /connector-plugins/Nope/config", "", 404, "test.Idle")
	a.expect("PUT /connector-plugins/Other/config/validate", idleJSON, 400, "connector.class")
	text := a.expect("PUT /connector-plugins/test.Idle/config/validate", `{"connector.class": "Idle", "name": "v", "size": "x", "password": "hunter2"}`, 200,
		`"error_count":1`, `"value":{"name":"size"`, "whole number")
	if strings.Contains(text, "hunter2") {
		t.Errorf("a validation shows a password: %s", text)
	}
}

func TestBadRequests(t *testing.T) {
	a := startAPI(t, apiConfig(t, klammtest.Start(t).Addrs()[0], nil))
	for body, phrases := range map[string][]string{
		`{"connector.class": "Idle", "size": "x", "loud": 3}`: {"size", "loud"},
		`{"connector.class": "io.example.Java"}`:              {"test.Idle"},
		`{}`:                                                  {"connector.class"},
		`{"connector.class": "Idle", "name": "other"}`:        {"other"},
		`{"topics": ["a"]}`:                                   {"topics: "},
		`{"size": null}`:                                      {"size: "},
		`{"name": "a", "config": {}}`:                         {"config: "},
		"{\n\"size\": 1,\n}":                                  {"line 3"},
		`[]`:                                                  {"object"},
		``:                                                    {"no JSON"},
	} {
		a.expect("PUT /connectors/a/config", body, 400, append(phrases, `"error_code":400`)...)
	}
	a.expect("POST /connectors", `{"config": `+idleJSON+`}`, 400, "name")
	a.expect("POST /connectors", `{"name": "a", "config": `+idleJSON+`, "initial_state": "asleep"}`, 400, "initial_state")
	a.expect("PUT /connectors/a/config", `{"a": "`+strings.Repeat("x", 1<<20)+`"}`, 413)
	a.expect("GET /nothing", "", 404, `"error_code":404`)
	a.expect("DELETE /connectors", "", 405, "GET, POST")
	a.expect("GET /connectors", "", 200, "[]")
}
