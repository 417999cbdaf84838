package envelope

import (
	"encoding/json"
	"errors"
	"mime"
	"net/http"
	"strconv"
	"strings"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/internal/guard"
	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/internal/uuid"
	"github.com/lake-go/lake/store"
)

type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    any    `json:"data,omitempty"`
}

func a2aError(code int, reason, message string) rpcError {
	return rpcError{code, message, []map[string]string{{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": reason, "domain": "a2a-protocol.org"}}}
}

var (
	errParse     = a2aError(-32700, "PARSE_ERROR", "")
	errRequest   = a2aError(-32600, "INVALID_REQUEST", `a request needs jsonrpc "2.0" and an id`)
	errMethod    = a2aError(-32601, "METHOD_NOT_FOUND", "the only method here is SendMessage")
	errParams    = a2aError(-32602, "INVALID_PARAMS", "params.message needs a messageId")
	errInternal  = a2aError(-32603, "INTERNAL_ERROR", "the reply could not be signed")
	errMediaType = a2aError(-32005, "CONTENT_TYPE_NOT_SUPPORTED", "Content-Type must be application/json")
	errExtension = a2aError(-32008, "EXTENSION_SUPPORT_REQUIRED", "A2A-Extensions must list "+card.Extension)
	errVersion   = a2aError(-32009, "VERSION_NOT_SUPPORTED", "A2A-Version must be 1.0")
)

func (e rpcError) because(err error) rpcError {
	e.Message = err.Error()
	return e
}

// ServeHTTP serves the agent under any prefix: a POST is an A2A request, and
// GET serves /.well-known/agent-card.json, /health (the process is up) and
// /ready (its DB answers too).
func (a *Agent) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch path := r.URL.Path; {
	case r.Method == http.MethodPost:
		a.serveRPC(w, r)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD, POST")
		http.Error(w, "method not allowed", http.StatusMethodNotAllowed)
	case strings.HasSuffix(path, "/.well-known/agent-card.json"):
		a.config.Identity.ServeHTTP(w, r)
	case strings.HasSuffix(path, "/ready") && store.Check(r.Context(), a.config.DB, a.config.Verifier.Sandbox()) != nil:
		writeJSON(w, http.StatusServiceUnavailable, []byte(`{"ok":false}`))
	case strings.HasSuffix(path, "/ready"), strings.HasSuffix(path, "/health"):
		writeJSON(w, http.StatusOK, []byte(`{"ok":true}`))
	default:
		http.NotFound(w, r)
	}
}

type rpcRequest struct {
	Version string     `json:"jsonrpc"`
	ID      strict.Raw `json:"id"`
	Method  string     `json:"method"`
	Params  struct {
		Message a2aMessage `json:"message"`
	} `json:"params"`
}

func (a *Agent) serveRPC(w http.ResponseWriter, r *http.Request) {
	var request rpcRequest
	fail := func(status int, e rpcError) {
		body, _ := strict.Marshal(map[string]any{"jsonrpc": "2.0", "id": request.ID, "error": e})
		writeJSON(w, status, body)
	}
	body, err := guard.Read(r.Body, r.ContentLength, a.config.Limits.bytes())
	if errors.Is(err, guard.ErrRefused) {
		fail(http.StatusRequestEntityTooLarge, errRequest.because(err))
		return
	}
	var ambiguous error // JSON, but not JSON that every parser reads alike
	if err == nil {
		if ambiguous = strict.Unmarshal(body, &request); ambiguous != nil && !json.Valid(body) {
			err = ambiguous
		}
	}
	switch mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); {
	case mediaType != "application/json":
		fail(http.StatusOK, errMediaType)
	case err != nil:
		fail(http.StatusOK, errParse.because(err))
	case r.Header.Get("A2A-Version") != "1.0":
		fail(http.StatusOK, errVersion)
	case ambiguous != nil && (request.Params.Message.Parts == nil || request.ID == nil):
		fail(http.StatusOK, errRequest.because(ambiguous))
	case request.Version != "2.0" || request.ID.Kind() != '"' && request.ID.Kind() != '0':
		fail(http.StatusOK, errRequest)
	case request.Method != "SendMessage":
		fail(http.StatusOK, errMethod)
	case !declaresLake(r.Header):
		fail(http.StatusOK, errExtension)
	case request.Params.Message.ID == "" && ambiguous == nil:
		fail(http.StatusOK, errParams)
	default:
		if err := a.answer(w, r, request, ambiguous); err != nil {
			a.config.Logger.ErrorContext(r.Context(), "cannot sign a reply", "cause", err)
			fail(http.StatusOK, errInternal)
		}
	}
}

func (a *Agent) answer(w http.ResponseWriter, r *http.Request, request rpcRequest, ambiguous error) (err error) {
	var reply []byte
	if ambiguous == nil {
		reply, err = a.Receive(r.Context(), request.Params.Message.data())
	} else {
		refusal := a.failure(r.Context(), Refuse(Malformed, "%w", ambiguous), new(sighting), new(Observation))
		reply, err = Seal(r.Context(), a.config.Identity, Header{At: a.config.Verifier.Now()}, refusal)
	}
	if err != nil {
		return err
	}
	contextID := request.Params.Message.Context
	if contextID == "" {
		contextID = uuid.New()
	}
	w.Header().Set("A2A-Extensions", card.Extension)
	writeJSON(w, http.StatusOK, wrap(`{"jsonrpc":"2.0","id":`+string(request.ID)+`,"result":`, "ROLE_AGENT", contextID, reply))
	return nil
}

func declaresLake(h http.Header) bool {
	for _, list := range h.Values("A2A-Extensions") {
		for uri := range strings.SplitSeq(list, ",") {
			if strings.TrimSpace(uri) == card.Extension {
				return true
			}
		}
	}
	return false
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(body)
}
