order: 70
description: The annotations of haproxy-ingress, under haproxy-ingress.github.io/.
needs: [base, ssl, ingress]
