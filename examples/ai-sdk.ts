// An AI SDK app gains failover by changing its `model` line.
import { generateText } from "ai";
import { fairlead } from "fairlead/ai-sdk";

const { text, providerMetadata } = await generateText({
  model: fairlead(["scripted/outage", "scripted/echo"]),
  prompt: "hello",
});

console.log(text); // [scripted] hello
console.log(providerMetadata?.fairlead?.attempts); // 2
