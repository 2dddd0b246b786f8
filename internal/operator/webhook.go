package operator

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/operator/api"
	"github.com/platen-ingress/platen/internal/operator/plan"
)

// maxReview is room for two objects of the largest size that an API server takes.
const maxReview = 8 << 20

var selfReviews = kube.Resource{APIVersion: "authentication.k8s.io/v1", Plural: "selfsubjectreviews", Kind: "SelfSubjectReview"}

// Webhook returns the handler that refuses changes to the objects of strict
// Templates. It keeps no state, so every replica can serve it.
func (o *Operator) Webhook(ctx context.Context) (http.Handler, error) {
	self, err := o.client.Create(ctx, selfReviews, "", fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q}`, selfReviews.APIVersion, selfReviews.Kind))
	if err != nil {
		return nil, fmt.Errorf("ask the API server who the operator is: %w", err)
	}
	user := gjson.GetBytes(self, "status.userInfo.username").Str

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxReview)).Decode(&review); err != nil || review.Request == nil {
			http.Error(w, "the body is not an AdmissionReview", http.StatusBadRequest)
			return
		}
		response := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		if review.Request.UserInfo.Username != user {
			if err := o.admit(r.Context(), review.Request); err != nil {
				response.Allowed = false
				response.Result = &metav1.Status{Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: err.Error()}
			}
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response}) // the caller has gone
	}), nil
}

// admit returns why a request must be refused, or nil.
func (o *Operator) admit(ctx context.Context, request *admissionv1.AdmissionRequest) error {
	old := request.OldObject.Raw
	namespace, instanceName, _ := strings.Cut(gjson.GetBytes(old, "metadata.annotations."+gjson.Escape(api.AnnotationInstanceRef)).Str, "/")
	owner := name{Namespace: namespace, Name: instanceName}
	if !isWellFormed(owner) || isTerminating(old) {
		return nil
	}
	var template *api.Template
	instance, err := get[api.TemplateInstance](ctx, o.client, api.Instances, owner)
	if err == nil {
		if instance.DeletionTimestamp != nil || !owns(instance, old) || request.UserInfo.Username == userOf(instance) || !isWellFormed(instance.Template()) {
			return nil
		}
		template, err = get[api.Template](ctx, o.client, api.Templates, instance.Template())
	}
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil:
		return fmt.Errorf("cannot tell whether TemplateInstance %s protects the object: %w", owner, err)
	case template.Spec.Sync.Mode != api.SyncStrict:
		return nil
	case request.Operation == admissionv1.Delete:
		return fmt.Errorf("TemplateInstance %s keeps this object in strict mode; delete the instance, or change its Template", owner)
	}
	// Other controllers must be able to hold the object while they clean up after it.
	before, _ := sjson.DeleteBytes(old, "metadata.finalizers")
	after, _ := sjson.DeleteBytes(request.Object.Raw, "metadata.finalizers")
	ignored, _ := plan.IgnoredFields(template.Spec.Sync) // if they are wrong, the Template's status says so
	if field := difference(before, after, ignored); field != "" {
		return fmt.Errorf("TemplateInstance %s keeps this object in strict mode, and %s is not among sync.ignoreFields", owner, field)
	}
	return nil
}
