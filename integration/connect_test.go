//go:build integration

package integration

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
)

// startNode runs a cluster of one, and returns the address for its clients.
func startNode(t *testing.T) string {
	t.Helper()
	ports := freePorts(t, 3)
	serve(t, ports[2], fmt.Sprintf(`node.id=1
process.roles=broker,controller
listeners=PLAINTEXT://127.0.0.1:%[1]d,CONTROLLER://127.0.0.1:%[2]d
controller.listener.names=CONTROLLER
controller.quorum.voters=1@127.0.0.1:%[2]d
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000`, ports[0], ports[1]))
	return fmt.Sprintf("127.0.0.1:%d", ports[0])
}

// connectWorker is a process of "klamm connect serve".
type connectWorker struct {
	*process
	// id is what a status calls it.
	id, url string
	command command
}

// startStandalone runs a worker with a new offsets file. Its properties override the ones here.
func startStandalone(t *testing.T, brokers, properties string) *connectWorker {
	t.Helper()
	return startWorker(t, brokers, "offset.storage.file.filename="+filepath.Join(t.TempDir(), "offsets")+"\n"+properties, nil)
}

// startDistributed runs one worker of the group "connect". Its properties override the ones here.
func startDistributed(t *testing.T, brokers, properties string, env ...string) *connectWorker {
	t.Helper()
	return startWorker(t, brokers, `group.id=connect
config.storage.topic=connect-configs
config.storage.replication.factor=-1
offset.storage.topic=connect-offsets
offset.storage.replication.factor=-1
offset.storage.partitions=2
status.storage.topic=connect-status
status.storage.replication.factor=-1
status.storage.partitions=1
session.timeout.ms=6000
heartbeat.interval.ms=500
scheduled.rebalance.max.delay.ms=0
`+properties, env)
}

func startWorker(t *testing.T, brokers, properties string, env []string) *connectWorker {
	t.Helper()
	id := fmt.Sprintf("127.0.0.1:%d", freePorts(t, 1)[0])
	file := writeFile(t, fmt.Sprintf(`bootstrap.servers=%s
listeners=http://%s
key.converter=org.apache.kafka.connect.json.JsonConverter
value.converter=org.apache.kafka.connect.json.JsonConverter
offset.flush.interval.ms=500
%s`, brokers, id, properties))
	w := &connectWorker{id: id, url: "http://" + id, command: command{args: []string{klamm, "connect", "serve", file}, env: env}}
	w.start(t)
	return w
}

// start runs the worker, also again after a kill, and waits until it is healthy.
func (w *connectWorker) start(t *testing.T) {
	t.Helper()
	w.process = w.command.start(t)
	w.await(t, func() error { return w.try(t, http.MethodGet, "/health", nil, nil) })
}

// request sends body as JSON unless it is nil.
func (w *connectWorker) request(t *testing.T, method, path string, body any) (status int, reply []byte, err error) {
	var text []byte
	if body != nil {
		if text, err = json.Marshal(body); err != nil {
			return 0, nil, err
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, w.url+path, bytes.NewReader(text))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	reply, err = io.ReadAll(response.Body)
	return response.StatusCode, reply, err
}

// try decodes the reply into result, unless that is nil. A status other than 2xx is an error.
func (w *connectWorker) try(t *testing.T, method, path string, body, result any) error {
	status, reply, err := w.request(t, method, path, body)
	switch {
	case err != nil:
		return err
	case status >= http.StatusMultipleChoices:
		return fmt.Errorf("%s %s: %d %s", method, path, status, reply)
	case result == nil:
		return nil
	}
	return json.Unmarshal(reply, result)
}

// call is try for a request that must succeed.
func (w *connectWorker) call(t *testing.T, method, path string, body, result any) {
	t.Helper()
	must(t, w.try(t, method, path, body, result))
}

// put creates or changes a connector.
func (w *connectWorker) put(t *testing.T, name string, config map[string]string) {
	t.Helper()
	w.call(t, http.MethodPut, "/connectors/"+url.PathEscape(name)+"/config", config, nil)
}

// connectState is that of a connector or a task.
type connectState struct {
	State  string `json:"state"`
	Worker string `json:"worker_id"`
	Trace  string `json:"trace"`
}

type connectStatus struct {
	Connector connectState   `json:"connector"`
	Tasks     []connectState `json:"tasks"`
}

// awaitTasks waits until a connector has this many tasks, all in one state.
func (w *connectWorker) awaitTasks(t *testing.T, name string, tasks int, state string) (status connectStatus) {
	t.Helper()
	w.await(t, func() error {
		status = connectStatus{}
		if err := w.try(t, http.MethodGet, "/connectors/"+url.PathEscape(name)+"/status", nil, &status); err != nil {
			return err
		}
		reached := len(status.Tasks) == tasks
		for _, task := range status.Tasks {
			reached = reached && strings.EqualFold(task.State, state)
		}
		if !reached {
			return fmt.Errorf("%s does not have %d tasks that are %s: %+v", name, tasks, state, status)
		}
		return nil
	})
	return status
}

// run puts a connector and waits until this many tasks are running.
func (w *connectWorker) run(t *testing.T, name string, tasks int, config map[string]string) {
	t.Helper()
	w.put(t, name, config)
	w.awaitTasks(t, name, tasks, "RUNNING")
}
