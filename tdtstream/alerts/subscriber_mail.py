"""Send a subscriber's alerts to their own address, with a link to unsubscribe."""

from markupsafe import Markup

from tdtstream.alerts.failures import Failure
from tdtstream.alerts.formatting import Formatter
from tdtstream.alerts.recipients import Reached
from tdtstream.alerts.smtp import MailServer
from tdtstream.alerts.subscriber import Subscriber, briefing_times
from tdtstream.alerts.transport import Transport
from tdtstream.core.decision import Decision
from tdtstream.core.person import Person
from tdtstream.database.subscriptions import Subscription, Subscriptions

_FOOTER = Markup(
    '<p style="max-width:40rem;margin:28px auto;padding:0 16px;font:13px/1.5 system-ui,Arial,sans-serif;color:#5c6362">'
    '<a href="{}" style="color:inherit">Unsubscribe</a> · <a href="{}" style="color:inherit">Change your alerts</a></p>'
)


class MailTransport(Transport):
    def __init__(
        self, subscriber: Subscriber, person: Person, server: MailServer, subscriptions: Subscriptions
    ) -> None:
        super().__init__(subscriber)
        self._subscriber, self._person = subscriber, person
        self._server, self._subscriptions = server, subscriptions
        self._formatter = Formatter(subscriber.desk_url, briefing=briefing_times(subscriber.hours))

    def send(
        self, decisions: list[Decision], reason: str | None, now: float, reached: Reached
    ) -> Failure | None:
        desk_url = self._subscriber.desk_url
        secret = self._subscriptions.link_secret(self._person.id, self._causes(decisions, reason), now)
        unsubscribe, change = f"{desk_url}/unsubscribe/{secret}", f"{desk_url}/alerts"
        message = self._formatter.format(decisions, reason)
        subject, *body = message.lines
        footer = ["", "-- ", f"Unsubscribe: {unsubscribe}", f"Change your alerts: {change}"]
        html = message.html().replace("</body>", f"{_FOOTER.format(unsubscribe, change)}</body>")
        text = "\n".join((body or [subject]) + footer)
        return self._server.send(self._person.address, subject, text, html, unsubscribe)

    def _causes(self, decisions: list[Decision], reason: str | None) -> set[Subscription]:
        """The subscriptions that must end for mail like this to stop."""
        if reason == "briefing":
            return {
                each for own in self._subscriber.by_topic.values() for each in own if each.send == "briefing"
            }
        covering = (each for decision in decisions for each in self._subscriber.covering(decision))
        return {each for each in covering if each.send != "briefing"}
