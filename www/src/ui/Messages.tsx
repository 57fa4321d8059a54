import type { Message } from "fairlead";
import { textOf } from "./format.ts";
import { Scroller } from "./layout.tsx";

export function Messages({ messages }: { messages: Message[] }) {
  return (
    <Scroller className="messages">
      {messages.map((message, index) => (
        <div key={index}>
          <span>{message.role}</span>
          <pre>{textOf(message)}</pre>
        </div>
      ))}
    </Scroller>
  );
}
