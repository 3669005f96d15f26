package powertest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// novaActions has the task that an action starts, and the statuses that Nova allows it in.
var novaActions = map[string]struct {
	task string
	from []string
}{
	"os-start": {"powering-on", []string{"SHUTOFF"}},
	"os-stop":  {"powering-off", []string{"ACTIVE", "ERROR"}},
	"unshelve": {"unshelving", []string{"SHELVED", "SHELVED_OFFLOADED"}},
}

func (n *Nova) route(mux *http.ServeMux) {
	mux.HandleFunc("GET /v2.1/{$}", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, "application/json", `{"version": {"id": "v2.1", "status": "CURRENT", "version": "2.93", "min_version": "2.1"}}`)
	})

	for pattern, handle := range map[string]http.HandlerFunc{
		"GET /v2.1/servers/detail":       n.list,
		"GET /v2.1/servers/{id}":         n.one(n.show),
		"DELETE /v2.1/servers/{id}":      n.one(n.remove),
		"POST /v2.1/servers/{id}/action": n.one(n.act),
	} {
		mux.HandleFunc(pattern, n.faulty(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case n.fault == BadCredentials || !n.Keystone.accepts(r):
				novaError(w, http.StatusUnauthorized, "error", noise())
			case n.fault == Throttle:
				novaError(w, http.StatusTooManyRequests, "overLimit", noise())
			case n.fault == Forbidden:
				novaError(w, http.StatusForbidden, "forbidden", noise())
			case n.fault == Broken:
				novaError(w, http.StatusInternalServerError, "computeFault", noise())
			case n.fault == OtherItem:
				novaError(w, http.StatusNotFound, "itemNotFound", "The resource could not be found.")
			default:
				handle(w, r)
			}
		}))
	}
}

func (n *Nova) one(handle func(http.ResponseWriter, *http.Request, string)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		id := r.PathValue("id")

		switch s, ok := n.servers[id]; {
		case !ok:
			novaError(w, http.StatusNotFound, "itemNotFound", "Instance "+id+" could not be found.")
		case s.CellDown:
			novaError(w, http.StatusInternalServerError, "computeFault", noise())
		case s.Locked && r.Method != http.MethodGet:
			novaError(w, http.StatusConflict, "conflictingRequest", noise())
		default:
			handle(w, r, id)
		}
	}
}

func (n *Nova) list(w http.ResponseWriter, r *http.Request) {
	var (
		page  []string
		links string
	)

	for _, id := range n.order[slices.Index(n.order, r.Form.Get("marker"))+1:] {
		if s, ok := n.servers[id]; ok && !s.Unlisted && !s.CellDown && s.Status != "SOFT_DELETED" {
			page = append(page, s.json(id))
		}

		if len(page) == n.pageSize {
			links = fmt.Sprintf(`, "servers_links": [{"rel": "next", "href": "%s/servers/detail?marker=%s"}]`, n.URL, id)

			break
		}
	}

	reply(w, http.StatusOK, "application/json", `{"servers": [`+strings.Join(page, ",")+`]`+links+`}`)
}

func (n *Nova) show(w http.ResponseWriter, _ *http.Request, id string) {
	reply(w, http.StatusOK, "application/json", `{"server": `+n.servers[id].json(id)+`}`)
}

func (n *Nova) remove(w http.ResponseWriter, _ *http.Request, id string) {
	if n.softly {
		n.begin(w, id, "soft-deleting", http.StatusNoContent)
	} else {
		n.begin(w, id, "deleting", http.StatusNoContent)
	}
}

func (n *Nova) act(w http.ResponseWriter, r *http.Request, id string) {
	var body map[string]json.RawMessage

	if err := json.NewDecoder(r.Body).Decode(&body); err != nil || len(body) != 1 {
		novaError(w, http.StatusBadRequest, "badRequest", noise())

		return
	}

	for name := range body {
		switch s, action := n.servers[id], novaActions[name]; {
		case name == "forceDelete":
			n.begin(w, id, "deleting", http.StatusAccepted)
		case s.Task == "" && slices.Contains(action.from, s.Status):
			n.begin(w, id, action.task, http.StatusAccepted)
		default:
			novaError(w, http.StatusConflict, "conflictingRequest", noise())
		}
	}
}

func (n *Nova) begin(w http.ResponseWriter, id, task string, status int) {
	s := n.servers[id]
	s.Task = task
	n.servers[id] = s

	w.WriteHeader(status)
}

func (s Server) json(id string) string {
	task := "null"
	if s.Task != "" {
		task = strconv.Quote(s.Task)
	}

	return fmt.Sprintf(`{"id": %q, "status": %q, "OS-EXT-STS:task_state": %s, "OS-EXT-STS:power_state": %d}`, id, s.Status, task, s.Power)
}

func novaError(w http.ResponseWriter, status int, kind, message string) {
	reply(w, status, "application/json", fmt.Sprintf(`{%q: {"code": %d, "message": %q}}`, kind, status, message))
}
